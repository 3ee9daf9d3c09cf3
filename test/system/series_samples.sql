-- Twelve weeks of two stores: a trend, a weekly cycle, the pull of price and promotions, and noise.
CREATE TABLE sales AS
SELECT store, date '2024-01-01' + t AS day,
       round((40 * store + 0.25 * t + 8 * sin(2 * pi() * t / 7) - 6 * (price - 5) + 5 * promo + noise)::numeric, 1)::float8
         AS units, price, promo
FROM generate_series(1, 2) store, generate_series(0, 83) t,
     LATERAL (SELECT 5 + (t * 7 + store) % 5 / 4.0::float8 AS price, (t % 11 = 3)::int::float8 AS promo,
                     get_byte(sha256((store * 100 + t)::text::bytea), 0) / 42.5 - 3 AS noise) drivers;

CREATE TABLE signal AS
SELECT 1 AS id, n, sin(2 * pi() * n / 16) + sin(2 * pi() * n / 4) / 2 AS v,
       cos(2 * pi() * n / 32) + sin(2 * pi() * n / 8) / 4 AS w
FROM generate_series(0, 63) n;
CREATE TABLE taps (id, n, v) AS VALUES (1, 0, 0.25::float8), (1, 1, 0.5), (1, 2, 0.25);

CREATE TABLE grid AS
SELECT 1 AS id, y, x, ((y + 1) * (x + 2) % 7)::float8 AS v FROM generate_series(0, 7) y, generate_series(0, 7) x;
CREATE TABLE stencil (id, y, x, v) AS VALUES (1, 0, 0, 1::float8), (1, 0, 1, 2), (1, 1, 0, 3), (1, 1, 1, 4);

CREATE TABLE readings AS
SELECT 1 AS id, timestamp '2024-01-01' + minutes * interval '1 minute' AS at, v::float8
FROM (VALUES (0, 10), (40, 12), (130, 15), (165, 11), (250, 9), (300, 14)) r(minutes, v);

CREATE TABLE trips (vehicle, stop, arrived, departed, place) AS VALUES
  (1, 1, timestamp '2024-01-01 08:00', timestamp '2024-01-01 08:10', point(10.75, 59.91)),
  (1, 2, '2024-01-01 08:50', '2024-01-01 09:00', point(10.20, 59.74)),
  (1, 3, '2024-01-01 09:55', '2024-01-01 10:15', point(10.41, 59.27)),
  (1, 4, '2024-01-01 10:50', '2024-01-01 11:00', point(10.03, 59.05));

-- Two pixels by two: red, green, blue and white.
CREATE TABLE photos AS SELECT 1 AS id, decode(
  '89504e470d0a1a0a0000000d4948445200000002000000020802000000fdd49a73000000124944415478da63f8cfc0c000c2'
  '0cff8100001fee05fbf1abba770000000049454e44ae426082', 'hex') AS image;
CREATE TABLE filters (id int, row_i int, mag float8, description text);
