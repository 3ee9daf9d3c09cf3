"""The signal functions against NumPy, SciPy and PyWavelets, at even, odd and prime lengths, and their round trips."""

import itertools
import json
import math
from collections import Counter

import numpy as np
import psycopg
import pytest
import pywt
from scipy import signal, stats
from series_calls import Result, art, noise

# The last three have a prime factor that calls for Bluestein's method.
LENGTHS = [1, 2, 3, 16, 45, 91, 148, 211, 1009, 2018]
SHAPES = [(1, 1), (4, 6), (7, 5), (53, 10)]
WAVELETS = pywt.wavelist(kind="discrete")


def agree(found, expected, tolerance=1e-9):
    """To a share of the largest value, since a transform's errors are spread evenly."""
    assert np.shape(found) == np.shape(expected)
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance * max(1e-3, np.abs(expected).max()))


def complex_noise(shape, seed=0):
    return noise(shape, seed) + 1j * noise(shape, seed + 100)


def spec(calls, values):
    make = calls.series if values.ndim == 1 else calls.matrix
    return make(content="COMPLEX", a=values.real, b=values.imag) if np.iscomplexobj(values) else make(v=values)


def numbers(result, shape=-1):
    """The last two columns as complex numbers."""
    *_, real, imaginary = result.values()
    return (real + 1j * imaginary).reshape(shape)


def run(calls, function, inputs, parameters, output, into=""):
    statement = f"EXECUTE FUNCTION {into} {function}({inputs}, FUNC_PARAMS({parameters}), OUTPUT_FMT({output}))"
    if into:
        return calls.connection.execute("SELECT uaf_exec(%s)", [statement])
    return Result(calls.connection.execute(f"SELECT * FROM uaf($${statement}$$)"))


def test_transforms_are_numpys(calls):
    for size, make in itertools.product(LENGTHS, [noise, complex_noise]):
        values = make(size, size)
        source = spec(calls, values)
        centred = calls("TD_DFFT", source)
        agree(numbers(centred), np.fft.fftshift(np.fft.fft(values)))
        agree(centred["row_i"], np.fft.fftshift(np.fft.fftfreq(size, 1 / size)))
        agree(numbers(calls("TD_DFFT", source, "HUMAN_READABLE(0)")), np.fft.fft(values))
        agree(numbers(calls("TD_IDFFT", source)), np.fft.ifft(values))


def test_matrix_transforms_are_numpys(calls):
    for shape, make in itertools.product(SHAPES, [noise, complex_noise]):
        values = make(shape)
        source = spec(calls, values)
        agree(numbers(calls("TD_DFFT2", source), shape), np.fft.fftshift(np.fft.fft2(values)))
        by_columns = run(calls, "TD_DFFT2", source, "HUMAN_READABLE(0)", "ROW_MAJOR(0)")
        agree(numbers(by_columns, shape[::-1]), np.fft.fft2(values).T)
        agree(by_columns["row_i"], np.indices(shape)[0].T.ravel())
        agree(numbers(calls("TD_IDFFT2", source), shape), np.fft.ifft2(values))


def test_every_form_and_order_of_bins_is_undone(calls):
    random = np.random.default_rng(1)
    styles = ["K_INTEGRAL", "K_SAMPLE_RATE", "K_RADIANS", "K_HERTZ"]
    forms = ["COMPLEX", "AMPL_PHASE", "AMPL_PHASE_DEGREES"]
    for number, (style, form, centred) in enumerate(itertools.product(styles, forms, [0, 1])):
        suffix = "2" * (number % 3 == 0)
        values = complex_noise(tuple(random.integers(2, 14, 2)) if suffix else random.integers(2, 300), number)
        parameters = f"FREQ_STYLE({style}), HERTZ_SAMPLE_RATE(44100), HUMAN_READABLE({centred})"
        name = f"bins{number}"
        run(
            calls, f"TD_DFFT{suffix}", spec(calls, values), parameters, f"CONTENT({form})", f"INTO VOLATILE ART({name})"
        )
        agree(numbers(calls(f"TD_IDFFT{suffix}", art(name)), values.shape), values)
        agree(numbers(calls(f"TD_IDFFT{suffix}", art(name), f"HUMAN_READABLE({1 - centred})"), values.shape), values)
        assert "HUMAN_READABLE does not describe the input" in calls.warnings[0]
        converted = calls.store(f"TD_DFFT{suffix}CONV", art(name), f"CONV({'HR_TO_RAW' if centred else 'RAW_TO_HR'})")
        bins = np.fft.fftn(values)
        agree(numbers(calls.layer(converted, None), values.shape), bins if centred else np.fft.fftshift(bins))
        agree(numbers(calls(f"TD_IDFFT{suffix}", art(converted)), values.shape), values)


def test_frequencies_and_polar_forms(calls):
    v, w = noise(9), noise(9, 1)
    source, bins = calls.series(v=v, w=w), np.fft.fft(w)
    for style, unit in [("K_SAMPLE_RATE", 1), ("K_RADIANS", 2 * np.pi), ("K_HERTZ", 50)]:
        parameters = f"FREQ_STYLE({style}), HERTZ_SAMPLE_RATE(50), HUMAN_READABLE(0)"
        result = run(calls, "TD_DFFT", source, parameters, "CONTENT(MULTIVAR_AMPL_PHASE_DEGREES)")
        result.expect(row_i=unit * np.arange(9) / 9, amplitude_w=abs(bins), phase_w=np.angle(bins, deg=True))


def test_convolutions_have_one_length_whatever_the_algorithm(calls):
    pairs = [
        (1, 1),
        (10, 3),
        (5, 31),
        (263, 101),
        (1009, 700),
        ((1, 1), (2, 3)),
        ((9, 7), (3, 4)),
        ((41, 40), (23, 29)),
    ]
    for (left, right), make in itertools.product(pairs, [noise, complex_noise]):
        a, b = make(left), make(right, 1)
        expected, inputs = signal.convolve(a, b, method="direct"), [spec(calls, a), spec(calls, b)]
        for algorithm in ["", "ALGORITHM(CONV_SUMMATION)", "ALGORITHM(CONV_DFFT)"]:
            agree(numbers(calls("TD_CONVOLVE" + "2" * (a.ndim - 1), inputs, algorithm), expected.shape), expected)
    v, w, kernel = noise(8), noise(8, 1), complex_noise(3, 2)
    result = calls("TD_CONVOLVE", [calls.series(v=v, w=w), spec(calls, kernel)])
    result.expect(real_v=np.convolve(v, kernel).real, imag_w=np.convolve(w, kernel).imag)


PLAIN_WINDOWS = (
    "barthann bartlett blackman blackmanharris bohman boxcar cosine flattop hamming hann nuttall parzen triang"
)
WINDOWS = [(f"TYPE({name})", (name,)) for name in PLAIN_WINDOWS.split()] + [
    ("EXPONENTIAL(TAU(3))", ("exponential", None, 3)),
    ("TYPE(GAUSSIAN), GAUSSIAN(STD(2.5))", ("gaussian", 2.5)),
    ("GENERAL_COSINE(COEFF(1, 1.9, 1.3))", ("general_cosine", [1, 1.9, 1.3])),
    ("GENERAL_GAUSSIAN(SHAPE(1.5), SIGMA(4))", ("general_gaussian", 1.5, 4)),
    ("GENERAL_HAMMING(ALPHA(0.7))", ("general_hamming", 0.7)),
    ("TYPE(KAISER), BETA(8.6)", ("kaiser", 8.6)),
    ("TYPE(TAYLOR)", ("taylor",)),
    ("TAYLOR(NUM_SIDELOBES(6), SIDELOBE_SUPPRESSION(45), NORM(0))", ("taylor", 6, 45, False)),
    *[(f"TUKEY(ALPHA({alpha}))", ("tukey", alpha)) for alpha in (0, 0.4, 1)],
]


def test_windowed_transforms_are_scipys(calls):
    sources = [(values, spec(calls, values)) for values in (noise(50), complex_noise(50))]
    for number, ((ours, (name, *settings)), size, symmetric) in enumerate(itertools.product(WINDOWS, [12, 13], [0, 1])):
        (values, source), scale = sources[number % 3 % 2], ["density", "spectrum"][number % 5 % 2]
        window = getattr(signal.windows, name)(size, *settings, sym=bool(symmetric))
        options = {"detrend": False, "return_onesided": False, "mode": "complex", "scaling": scale}
        expected = signal.spectrogram(values, 8, window, noverlap=5, **options)[2]
        parameters = f"WINDOW(SIZE(NUM({size})), OVERLAP(5), IS_SYMMETRIC({symmetric}), SCALE({scale}), {ours})"
        result = calls("TD_WINDOWDFFT", source, parameters + ", DFFT(HERTZ_SAMPLE_RATE(8))")
        agree(numbers(result, expected.shape), np.fft.fftshift(expected, 0))
    values, source = sources[0]
    parameters = "WINDOW(SIZE(PERC(50)), IS_SYMMETRIC(0), EXPONENTIAL(CENTER(2))), DFFT(HUMAN_READABLE(0))"
    window = signal.windows.exponential(25, 2, sym=False)
    agree(numbers(calls("TD_WINDOWDFFT", source, parameters), (25, 2)), np.fft.fft(values.reshape(2, 25) * window).T)


def test_spectra_are_scipys(calls):
    for size, make in itertools.product([16, 45, 211], [noise, complex_noise]):
        values = make(size) + 5
        source, half = spec(calls, values), slice(1, size // 2 + 1)
        name = "spectral_density_" + ("v" if make is noise else "payload1")
        lines = calls("TD_LINESPEC", source, "FREQ_STYLE(K_PERIODICITY), INCLUDE_COEFF(1)")
        agree(lines["row_i"], size / np.arange(size // 2, 0, -1))
        agree(lines[name][::-1], signal.periodogram(values, return_onesided=False)[1][half])
        agree(numbers(lines)[::-1], np.fft.fft(values)[half])
        covariances = signal.correlate(values - values.mean(), values - values.mean()) / size
        waves = np.exp(-2j * np.pi * np.outer(np.arange(size)[half], np.arange(1 - size, size)) / size)
        for ours, window in [("NONE", "boxcar"), ("TUKEY", ("tukey", 0.3)), ("BARTLETT",) * 2, ("PARZEN",) * 2]:
            window = window.lower() if isinstance(window, str) else window
            parameters = f"WINDOW(WINDOW_NAME({ours}), WINDOW_PARAM(0.3))"
            options = {"window": window, "detrend": False, "return_onesided": False}
            agree(
                calls("TD_POWERSPEC", source, parameters)[name], signal.periodogram(values, **options)[1][half] / size
            )
            segments = ", ALGORITHM(INCRFOURIER), INCRFOURIER_PARAM(INTERVAL_LENGTH(9), SPACING_INTERVAL(4))"
            expected = signal.welch(values, nperseg=9, noverlap=5, **options)[1][1:5] / 9
            agree(calls("TD_POWERSPEC", source, parameters + segments)[name], expected)
            expected = (waves @ (covariances * signal.get_window(window, 2 * size - 1, False))).real / size
            agree(calls("TD_POWERSPEC", source, parameters + ", ALGORITHM(AUTOCOV)")[name], expected)
            agree(calls("TD_POWERSPEC", source, parameters + ", ALGORITHM(AUTOCORR)")[name], expected / values.var())
        parabola = 1 - np.linspace(-1, 1, size, endpoint=False) ** 2
        expected = signal.periodogram(values, window=parabola, detrend=False, return_onesided=False)[1][half] / size
        agree(calls("TD_POWERSPEC", source, "WINDOW(WINDOW_NAME(WELCH))")[name], expected)


def test_sinusoids_are_numpys_least_squares(calls):
    values, angles = noise(61) + 9, 2 * np.pi * np.outer(np.arange(61), [1 / 7, 1 / 3.3, 1 / 2])
    terms = np.hstack([np.cos(angles), np.sin(angles[:, :2])])
    fit = np.linalg.lstsq(np.column_stack([terms, np.ones(61)]), values, rcond=None)[0]
    result = calls("TD_GENSERIES4SINUSOIDS", spec(calls, values), "PERIODICITIES(7, 3.3, 2)")
    agree(result["magnitude_v"], terms @ fit[:-1])


def test_every_wavelet_is_pywavelets(calls):
    """PyWavelets' dmey is not orthogonal, and ours is, so they differ in the third digit."""
    values = noise(131)
    source = spec(calls, values)
    for wavelet in WAVELETS:
        result = calls("TD_DWT", source, f"WAVELET('{wavelet}')")
        agree([result["a_v"], result["d_v"]], pywt.dwt(values, wavelet), 5e-3 if wavelet == "dmey" else 1e-9)


def test_every_mode_is_pywavelets(calls):
    for size, wavelet in [(2, "db4"), (5, "coif2"), (16, "bior2.2"), (45, "haar"), (5003, "sym5")]:
        values = noise(size)
        source = spec(calls, values)
        for mode in pywt.Modes.modes:
            parameters = f"WAVELET('{wavelet}'), MODE('{mode}')"
            a, d = pywt.dwt(values, wavelet, mode)
            result = calls("TD_DWT", source, parameters)
            agree([result["a_v"], result["d_v"]], [a, d])
            inverse = calls("TD_IDWT", calls.series(a=d, d=a), parameters)
            agree(inverse["magnitude_1"], pywt.idwt(d, a, wavelet, mode))


def test_matrix_wavelets_are_pywavelets(calls):
    values = noise((13, 10))
    source = spec(calls, values)
    for mode in pywt.Modes.modes:
        parameters = f"WAVELET('db3'), MODE('{mode}')"
        bands, result = pywt.dwtn(values, "db3", mode), calls("TD_DWT2D", source, parameters)
        for name, band in bands.items():
            agree(result[f"{name}_v"], band.ravel())
        inverse = calls(
            "TD_IDWT2D", calls.matrix(**{name: bands[name] for name in ["aa", "da", "ad", "dd"]}), parameters
        )
        agree(inverse["magnitude_1"], pywt.idwtn(bands, "db3", mode).ravel())


def test_levels_parts_and_filters_of_ones_own(calls):
    values = noise(101)
    source, (a3, d3, d2, d1) = spec(calls, values), pywt.wavedec(values, "db2", level=3)
    stored = calls.store("TD_DWT", source, "WAVELET('db2'), LEVEL(3)")
    calls.layer(stored, None).expect(a_v=a3, d_v=d3)
    calls.layer(stored, "ARTDETAILS").expect(d_v=[*d1, *d2], level=[1] * len(d1) + [2] * len(d2))
    agree(calls("TD_IDWT", art(stored), "LEVEL(2)")["magnitude_1"], pywt.dwt(values, "db2")[0])
    smooth = pywt.waverec([a3, 0 * d3, 0 * d2, 0 * d1], "db2")[:101]
    agree(calls("TD_IDWT", art(stored), "PART('a')")["magnitude_1"], smooth)
    calls("TD_DWT", source, "WAVELET('db2'), LEVEL(2), PART('d')").expect(d_v=d2)
    agree(calls("TD_IDWT", calls.series(d=d1), "WAVELET('db2'), PART('d')")["magnitude_1"], pywt.idwt(None, d1, "db2"))
    bank = pywt.Wavelet("bior2.4")
    stored = calls.store("TD_DWT", [source, calls.series(lo=bank.dec_lo, hi=bank.dec_hi)], "LEVEL(2)")
    agree(calls("TD_IDWT", [art(stored), calls.series(lo=bank.rec_lo, hi=bank.rec_hi)])["magnitude_1"], values)


def test_stored_wavelet_transforms_are_undone(calls):
    random = np.random.default_rng(2)
    for number, mode in enumerate(pywt.Modes.modes * 3):
        shape = tuple(random.integers(1, 20, 2)) if number >= 18 else (random.integers(1, 200),)
        v, w, suffix = noise(shape, number), noise(shape, 99), "2D" * (len(shape) - 1)
        parameters = f"WAVELET('{random.choice(WAVELETS)}'), MODE('{mode}'), LEVEL({random.integers(1, 4)})"
        stored = calls.store(f"TD_DWT{suffix}", (calls.matrix if suffix else calls.series)(v=v, w=w), parameters)
        result = calls(f"TD_IDWT{suffix}", art(stored))
        agree([result["magnitude_1"], result["magnitude_2"]], [v.ravel(), w.ravel()])


def word(values, segments, letters):
    """Lin, Keogh and others' definition, with SciPy's quantiles."""
    means = np.repeat(stats.zscore(values), segments).reshape(segments, -1).mean(1)
    cuts = stats.norm.ppf(np.arange(1, letters) / letters)
    return "".join(chr(ord("a") + place) for place in np.searchsorted(cuts, means, "right"))


def test_sax(calls):
    values = noise(36)
    source, whole = spec(calls, values), word(values, 12, 7)
    parameters = "POINTS_PER_SYMBOL(3), ALPHABET_SIZE(7), "
    result = calls("TD_SAX", source, parameters + "CODE_STATS(1)")
    result.expect(sax_code_v=whole, mean_v=values.mean(), std_dev_v=values.std())
    calls("TD_SAX", source, parameters + "OUTPUT_TYPE(O_CHARS)").expect(sax_symbol_v=list(whole))
    [bitmap] = calls("TD_SAX", source, parameters + "OUTPUT_TYPE(BITMAP)")["sax_bitmap_v"]
    assert json.loads(bitmap) == Counter(whole[at : at + 2] for at in range(11))
    for size, symbols in [(8, 4), (7, 3), (4, 5)]:
        sliding = f"WINDOW_TYPE(SLIDING), WINDOW_SIZE({size}), SYMBOLS_PER_WINDOW({symbols}), OUTPUT_FREQUENCY(2)"
        expected = [word(values[at : at + size], symbols, 4) for at in range(0, 37 - size, 2)]
        calls("TD_SAX", source, sliding).expect(sax_code_v=expected)
    given = "MEAN(10), STD_DEV(2), BREAKPOINTS(-1, 1), POINTS_PER_SYMBOL(2)"
    calls("TD_SAX", calls.series(v=[6, 8, 9, 11, 12]), given).expect(sax_code_v="abc")


def test_filters_are_scipys(db):
    db.execute("CREATE TABLE filters (id bigint, row_i bigint, mag float8, description varchar(40))")
    kinds = {"LOWPASS": [30], "HIGHPASS": [70], "BANDPASS": [30, 70], "BANDSTOP": [30, 70]}
    windows = {
        "NULL": "boxcar",
        "'HANNING'": "hann",
        "'BLACKMAN'": "blackman",
        "'HAMMING'": "hamming",
        "'BARTLETT'": "bartlett",
    }
    for number, (kind, window) in enumerate(itertools.product(kinds, windows)):
        size, length = [("NULL, 25", 33), ("21, NULL", 21), ("20, NULL", 20)][
            number % (3 if kind in ("LOWPASS", "BANDPASS") else 2)
        ]
        call = (
            f"CALL TD_FILTERFACTORY1D('public', 'filters', {number}, '{kind}', {window}, {size}, 30, 70, 200, 'it''s')"
        )
        db.execute("SELECT uaf_exec(%s)", [call])
        found = Result(db.execute("SELECT * FROM filters WHERE id = %s ORDER BY row_i", [number]))
        agree(found["mag"], signal.firwin(length, kinds[kind], window=windows[window], pass_zero=kind.lower(), fs=200))
        assert found["description"] == ["it's"] + [None] * (length - 1)


def test_tracking(calls):
    """A quarter of the equator in 5 hours, an hour's rest, and half way to the pole in 2."""
    calls.connection.execute("""
        CREATE TABLE stops (id, n, arrived, departed, place, wkt) AS VALUES
          (1, 1, NULL, timestamp '2024-01-01 01:00', point(-45, 0), 'POINT(-45 0)'),
          (1, 2, timestamp '2024-01-01 06:00', '2024-01-01 07:00', point(45, 0), 'point z (45 0 12)'),
          (1, 3, '2024-01-01 09:00', NULL, point(45, 45), 'SRID=4326;POINT (45 45)')""")
    source = (
        "SERIES_SPEC(TABLE_NAME(stops), SERIES_ID(id), ROW_AXIS(SEQUENCE(n)),"
        " PAYLOAD(FIELDS(arrived, departed, {}), CONTENT(MULTIVAR_ANYTYPE)))"
    )
    for place, metric, radius in [("place", 1, 6371.0088), ("wkt", 0, 6371.0088 / 1.609344)]:
        eighth = math.pi * radius / 4
        result = calls("TD_TRACKINGOP", source.format(place), f"DISTANCE(1), SPEED(1), TIME_SPENT(1), METRIC({metric})")
        result.expect(
            track_distance=3 * eighth, track_path="LINESTRING (-45 0, 45 0, 45 45)", run_time=420, trip_time=480
        )
        result.expect(min_speed=2 * eighth / 5, avg_speed=3 * eighth / 7, max_speed=eighth / 2)
    calls.connection.execute("UPDATE stops SET wkt = 'POINT (45)' WHERE n = 2")
    calls.expect_failure("n = 2 is not a point", "TD_TRACKINGOP", source.format("wkt"))


def test_converting_a_table(db):
    def converted(kind, content):
        source = "(SELECT * FROM (VALUES (1, 2.5, 3, 4), (5, 6, NULL, 8)) t(a, b, c, d))"
        call = f"TD_CONVERTTABLEFORUAF(ON {source} AS INPUTTABLE USING TABLETYPE('{kind}') CONTENT('{content}') ID(7))"
        result = Result(db.execute(f"SELECT * FROM uaf($$SELECT * FROM {call} AS t$$)"))
        return " ".join(result), result.rows

    rows = [(7, 0, 1, 2.5, 3, 4), (7, 1, 5, 6, None, 8)]
    assert converted("SERIES", "MULTIVARAMPLPHASE") == ("id row_id ampl_a phase_b ampl_c phase_d", rows)
    assert converted("SERIES", "ADHOC") == ("id row_id a b c d", rows)
    cells = [(7, 0, 0, 1, 2.5), (7, 0, 1, 3, 4), (7, 1, 0, 5, 6), (7, 1, 1, None, 8)]
    assert converted("MATRIX", "COMPLEX") == ("id row_id col_id real_value img_value", cells)


def test_flaws_name_the_series_and_the_place(calls):
    uneven, gap = calls.series(axis=[0, 1, 2, 5], v=noise(4)), calls.series(v=[1, 2, None, 4])
    hole, whole = calls.cells([0, 0, 1], [0, 1, 0], v=noise(3)), calls.series(v=noise(4))
    for call, message in [
        (("TD_DFFT", uneven), "id = 1.*irregular.*n = 5"),
        (("TD_POWERSPEC", gap), "id = 1.*v is null at n = 2"),
        (("TD_DWT", gap, "WAVELET('haar')"), "id = 1.*v is null at n = 2"),
        (("TD_CONVOLVE", [whole, gap]), "id = 1.*v is null at n = 2"),
        (("TD_DFFT2", hole), "id = 1.*no cell at y = 1, x = 1"),
        (("TD_IDFFT", whole, "HUMAN_READABLE(1)"), "id = 1.*HUMAN_READABLE says"),
        (("TD_DFFT", whole, "FREQ_STYLE(K_HERTZ)"), "needs HERTZ_SAMPLE_RATE"),
        (("TD_DWT", whole, "WAVELET('db39')"), "WAVELET 'db39'.*db38"),
        (
            ("TD_IDWT", art(calls.store("TD_DWT", whole, "WAVELET('db2')")), "WAVELET('sym4')"),
            "made with WAVELET 'db2'",
        ),
        (("TD_WINDOWDFFT", whole, "WINDOW(SIZE(NUM(2)), OVERLAP(2))"), "OVERLAP must be below"),
        (("TD_WINDOWDFFT", whole, "WINDOW(SIZE(NUM(2)), TYPE(KAISER))"), "needs.*BETA"),
        (("TD_WINDOWDFFT", whole, "WINDOW(SIZE(NUM(2)), TYPE(HANN), BETA(2))"), "BETA does not go"),
    ]:
        with pytest.raises(psycopg.DataError, match=message):
            calls(*call)
    calls.expect_failure("it has 4 points, and a window has 5", "TD_WINDOWDFFT", whole, "WINDOW(SIZE(NUM(5)))")
