"""TD_PLOT and the image functions. Pillow reads the pixels, and matplotlib knows the colours."""

import io
from xml.etree import ElementTree

import matplotlib
import numpy as np
import psycopg
import pytest
from matplotlib import colors
from PIL import Image
from series_calls import Result, noise

DAYS = np.arange("2024-01-01", "2024-04-01", dtype="datetime64[D]")


def plot(calls, inputs, parameters=""):
    [(*_, image)] = calls("TD_PLOT", inputs, parameters).rows
    return image


def pixels(image):
    return np.asarray(Image.open(io.BytesIO(image)).convert("RGB")).astype(int)


def where(image, colour):
    """The rows and the columns of the pixels in that colour."""
    return np.nonzero((abs(pixels(image) - 255 * np.array(colors.to_rgb(colour))) <= 3).all(2))


def texts(calls, inputs, plots="", figure=""):
    image = plot(calls, inputs, f"IMAGE('svg'), {figure} PLOTS[({plots or 'ID(1)'})]")
    return [text.text for text in ElementTree.fromstring(image).iter("{http://www.w3.org/2000/svg}text")]


def test_formats_and_sizes(calls):
    source = calls.series(v=noise(30))
    for name, kind in [("png", "PNG"), ("JPG", "JPEG")]:
        image = Image.open(io.BytesIO(plot(calls, source, f"IMAGE('{name}'), WIDTH(801), HEIGHT(333)")))
        assert (image.format, image.size) == (kind, (801, 333))
    assert pixels(plot(calls, source)).shape == (480, 640, 3)


def test_times_with_zones_are_shown_on_the_sessions_clock(calls):
    """New York put its clocks back from 2:00 to 1:00 at 6:00 UTC."""
    hours = [f"2024-11-03 {hour:02}:00+00" for hour in range(4, 10)]
    source = calls.series(axis=hours, axis_type="timestamptz", v=noise(6))
    calls.connection.execute("SET timezone = 'America/New_York'")
    try:
        shown = texts(calls, source, "XFORMAT('HH24:MI')")
        narrowed = texts(calls, source, "XFORMAT('HH24:MI'), XRANGE('2024-11-03 03:00', '2024-11-03 09:00+00')")
    finally:
        calls.connection.execute("RESET timezone")
    assert [text for text in shown if text.endswith(":00")] == ["00:00", "01:00", "01:00", "02:00", "03:00", "04:00"]
    assert [text for text in narrowed if text.endswith(":00")] == ["03:00", "04:00"]


def test_text_stays_text_in_svg(calls):
    title = '</text><script>"&amp;'
    found = texts(
        calls, calls.series(v=[1, 2]), "XLABEL('é\x01'), LEGEND('best'), SERIES[(NAME('a<b'))]", f"TITLE('{title}'),"
    )
    assert {title, "é ", "a<b"} <= set(found)


def test_ticks_are_round_numbers_and_dates(calls):
    days = calls.series(axis=DAYS, axis_type="date", v=np.linspace(0, 3000, len(DAYS)))
    assert {"2024-02", "2024-03", "0", "1500", "3000"} <= set(texts(calls, days))
    assert {"Feb 2024", "$1,500.0"} <= set(texts(calls, days, "XFORMAT('MON YYYY'), YFORMAT('$9,999.9')"))
    assert {"05/02", "1.5e+03"} <= set(texts(calls, days, "XFORMAT('%d/%m'), YFORMAT('%.1e')"))
    assert "2024-01-10" in texts(calls, days, "XRANGE(DATE '2024-01-09', '2024-01-12')")
    hours = calls.series(axis=np.arange("2024-01-01T20", "2024-01-02T05", dtype="datetime64[h]"), v=noise(9))
    assert {"22:00", "00:00", "2024-01-01", "2024-01-02"} <= set(texts(calls, hours))


def test_colours_are_matplotlibs(calls):
    source = calls.series(v=[0, 1])
    for colour in ["r", "g", "c", "C3", "tab:olive", "RebeccaPurple", "#1a2b3c", "#f80", "0.4"]:
        assert len(where(plot(calls, source, f"PLOTS[(COLOR('{colour}'), LINEWIDTH(5))]"), colour)[0]) > 2000


def test_a_line_rises_and_can_be_flipped(calls):
    source = calls.series(v=np.arange(10.0))
    for flips, sign in [("", -1), (", FLIPX(1)", 1), (", FLIPY(1)", 1), (", YRANGE(9, 0), FLIPX(1)", -1)]:
        rows, columns = where(plot(calls, source, f"PLOTS[(FORMAT('r-'){flips})]"), "r")
        assert sign * np.corrcoef(rows, columns)[0, 1] > 0.99


def test_bars_are_as_tall_as_their_values(calls):
    rows, columns = where(plot(calls, calls.series(v=[1, None, 4]), "PLOTS[(TYPE('bar'))]"), "C0")
    heights = np.bincount(columns)
    assert heights[columns.max()] / heights[columns.min()] == pytest.approx(4, 0.02)
    assert heights[(columns.min() + columns.max()) // 2] == 0


def test_a_spike_among_many_points_is_drawn(calls):
    calls.connection.execute("SELECT afl('store(build(<v:double>[n=0:499999], iif(n = 250001, 9, n % 2)), long)')")
    source = "SERIES_SPEC(TABLE_NAME(long), ROW_AXIS(SEQUENCE(n)), PAYLOAD(FIELDS(v), CONTENT(REAL)))"
    for kind in ["line", "scatter", "bar"]:
        rows, columns = where(plot(calls, source, f"PLOTS[(TYPE('{kind}'), LINEWIDTH(3))]"), "C0")
        assert rows.min() < 50
        assert columns[rows.argmin()] == pytest.approx(np.median(columns), abs=6)
        assert len(plot(calls, source, f"IMAGE('svg'), PLOTS[(TYPE('{kind}'))]")) < 100_000


def test_bands_and_legends(calls):
    shade = 0.8 + 0.2 * np.array(colors.to_rgb("C0"))
    forecast = calls.series(f=[1, 2, 3], lo_80=[0, 1, 1], hi_80=[2, 3, 5])
    assert len(where(plot(calls, forecast), shade)[0]) > 50_000
    assert {"f", "80% interval"} <= set(texts(calls, forecast))
    correlations = calls.series(r=[1, 0.5, -0.2], offset_=[0, 0.3, 0.4])
    assert len(where(plot(calls, correlations, "PLOTS[(TYPE('corr'))]"), shade)[0]) > 50_000
    several = calls.series(
        id=[1, 1, 2, 2], axis=[0, 1, 0, 1], v=noise(4), more=""", ID_SEQUENCE('[{"id":2},{"id":1}]')"""
    )
    assert [text for text in texts(calls, several) if text.startswith("id")] == ["id = 2", "id = 1"]


def test_a_layout_puts_each_plot_in_its_cell(calls):
    inputs = f"{calls.series(v=[0, 1])}, {calls.series(v=[1, 0])}"
    plots = "(ID(2), CELL(2,1), COLOR('r')), (COLOR('b')), (CELL(1,2), SPAN(2,1), COLOR('m'))"
    image = plot(calls, inputs, f"LAYOUT(2,2), PLOTS[{plots}]")
    for colour, rows, columns in [("b", {0}, {0}), ("r", {0}, {1}), ("m", {1}, {0, 1})]:
        found = where(image, colour)
        assert (set(found[0] // 240), set(found[1] // 320)) == (rows, columns)


def test_meshes_wiggles_and_geometries(calls):
    holed = calls.cells([0, 0, 1], [0, 1, 1], v=[0, 1, 0.5])
    found = pixels(plot(calls, holed, "PLOTS[(TYPE('mesh'), COLORMAP(NAME('bwr_r'), COLORBAR(0), RANGE(0, 1)))]"))
    assert [found[place].tolist() for place in [(340, 200), (100, 200)]] == [[255, 0, 0], [0, 0, 255]]
    traces = calls.matrix(v=np.sin(np.arange(200).reshape(5, 40) / 4))
    inked = [
        len(where(plot(calls, traces, f"PLOTS[(TYPE('wiggle'), WIGGLE(FILL({fill})))]"), "k")[0]) for fill in (0, 1)
    ]
    assert inked[1] > inked[0] + 20_000
    calls.connection.execute("""CREATE TABLE shapes (n, shape, v) AS VALUES
        (1, 'MULTIPOLYGON (((0 0, 4 0, 4 4, 0 4, 0 0), (1 1, 3 1, 3 3, 1 3, 1 1)))', 0),
        (2, '((5,0),(7,0),(7,2),(5,2))', 1)""")
    source = (
        "SERIES_SPEC(TABLE_NAME(shapes), ROW_AXIS(SEQUENCE(n)), PAYLOAD(FIELDS(shape, v), CONTENT(MULTIVAR_ANYTYPE)))"
    )
    image = plot(calls, source, "PLOTS[(TYPE('geometry'), COLORMAP(NAME('bwr'), COLORBAR(0)))]")
    assert len(where(image, "b")[0]) / len(where(image, "r")[0]) == pytest.approx(12 / 4, 0.03)


def test_awkward_values_still_make_a_picture(calls):
    for values in [[5], [0, 0], [None, None], [1e308, -1e308], [1e-320, 0], [1, float("inf"), 2], [1e15, 1e15 + 0.125]]:
        source = calls.series(v=values)
        for plots in [
            "TYPE('line'), LEGEND('best')",
            "TYPE('bar')",
            "TYPE('corr'), YRANGE(0, 1e-300), XRANGE(0.4, 0.4001)",
        ]:
            assert "v" in texts(calls, source, plots)
            assert pixels(plot(calls, source, f"PLOTS[({plots})]")).shape == (480, 640, 3)


def test_bad_plots_are_refused_by_name(calls):
    source = calls.series(v=[1, 2])
    for parameters, message in [
        ("PLOTS[(FORMAT('rq'))]", "FORMAT must be"),
        ("PLOTS[(COLOR('reddish'))]", "COLOR must be"),
        ("PLOTS[(ID(2))]", "ID must be from 1 to 1"),
        ("PLOTS[(TYPE('mesh'))]", "draws a matrix"),
        ("PLOTS[(COLORMAP(NAME('Viridis')))]", "not a colour map"),
        ("PLOTS[(YFORMAT('%s'))]", "YFORMAT must be"),
        ("LAYOUT(1,1), PLOTS[(CELL(2,1))]", "outside LAYOUT"),
        ("WIDTH(4096), HEIGHT(4096)", "at most 4000000"),
    ]:
        with pytest.raises(psycopg.errors.InvalidParameterValue, match=message):
            plot(calls, source, parameters)
    with pytest.raises(psycopg.errors.ProgramLimitExceeded, match="1025 series"):
        plot(calls, calls.series(id=range(1025), v=noise(1025)))


def test_matrices_become_images(calls):
    def image(source, parameters=""):
        return pixels(calls("TD_MATRIX2IMAGE", source, parameters).rows[0][-1])

    rgb = np.random.default_rng(0).integers(0, 256, (5, 7, 3))
    source = calls.matrix(r=rgb[..., 0], g=rgb[..., 1], b=rgb[..., 2])
    assert np.array_equal(image(source, "RED(0, 255), GREEN(0, 255), BLUE(0, 255), FLIPY(1)"), rgb[::-1])
    ramp = np.arange(256).reshape(16, 16)
    source = calls.matrix(v=ramp / 10 - 3)
    assert np.array_equal(image(source, "FLIPX(1)")[..., 1], ramp[:, ::-1])
    assert abs(image(source, "IMAGE(JPG)")[..., 1] - ramp).max() < 5
    for name in ["viridis", "plasma", "inferno", "magma", "turbo", "coolwarm", "Blues", "RdBu_r", "Spectral", "gray"]:
        assert abs(image(source, f"COLORMAP('{name}')") - 255 * matplotlib.colormaps[name](ramp)[..., :3]).max() < 4, (
            name
        )


def test_images_become_matrices(db):
    def matrix(picture, kind, output):
        file = io.BytesIO()
        picture.save(file, kind)
        db.execute("DROP TABLE IF EXISTS photos; CREATE TABLE photos (name text, image bytea)")
        db.execute("INSERT INTO photos VALUES ('cat', %s)", [file.getvalue()])
        query = f"SELECT * FROM uaf($$SELECT * FROM TD_IMAGE2MATRIX(ON photos USING OUTPUT('{output}')) AS t$$)"
        return Result(db.execute(query)), Image.open(file)

    rgb = Image.fromarray(np.random.default_rng(0).integers(0, 256, (6, 9, 3), "u1"))
    y, x = np.indices((6, 9)).reshape(2, -1)
    for mode, kind in [("RGB", "PNG"), ("RGB", "JPEG"), ("LA", "PNG"), ("P", "PNG")]:
        found, read = matrix(rgb.convert(mode), kind, "gray")
        found.expect(name=["cat"] * 54, y=y, x=x, gray=np.ravel(read.convert("L")))
        found, read = matrix(rgb.convert(mode), kind, "rgb")
        found.expect(blue=np.asarray(read.convert("RGB"))[..., 2].ravel())
    with pytest.raises(psycopg.errors.ProgramLimitExceeded, match="name = 'cat'.*2001 by 2000"):
        matrix(Image.new("1", (2001, 2000)), "PNG", "gray")
