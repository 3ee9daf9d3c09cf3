\timing on

\echo
\echo 'How much of the Earth is below sea level? This first read also fills the cache.'
SELECT round((100 * below / total)::numeric, 1) AS percent
FROM afl('aggregate(apply(relief, area, cos(lat * 0.0174533)),
                    sum(iif(height < 0, area, 0)) as below, sum(area) as total)');

\echo 'Which one-degree squares lie highest? (regrid)'
SELECT round(lat) AS lat, round(lon) AS lon, round(height_avg) AS metres
FROM afl('regrid(relief, 12, 12, avg(height))') ORDER BY height_avg DESC LIMIT 3;

\echo 'Where is the ground most rugged? (the spread in a moving 15 x 15 window)'
SELECT round(lat) AS lat, round(lon) AS lon, round(spread) AS metres
FROM afl('regrid(window(relief, 15, 15, stdev(height) as local), 60, 60, max(local) as spread)')
ORDER BY spread DESC LIMIT 3;

\echo 'Where does the sea change most with the seasons?'
SELECT lat, lon, round((sst_max - sst_min)::numeric, 1) AS degrees
FROM afl('aggregate(ocean, min(sst), max(sst), lat, lon)') ORDER BY 3 DESC NULLS LAST LIMIT 3;

\echo 'When does the monsoon blow over the Arabian Sea? An array is also a table, so this is plain SQL.'
SELECT extract(month FROM time) AS month, round(avg(u)::numeric, 1) AS eastward_m_per_s
FROM winds WHERE lat BETWEEN 10 AND 15 AND lon BETWEEN 55 AND 65 GROUP BY 1 ORDER BY 2 DESC LIMIT 3;
