"""read_netcdf and the netcdf export, against netCDF4-python."""

import random
from datetime import datetime

import h5py
import netCDF4
import numpy as np
import psycopg
import pytest
from afl_files import cursor, export, refusal, rows, run

CLASSIC = ["NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF3_64BIT_DATA"]


def add(file, name, dtype, dimensions, values, fill=None, **attributes):
    """Writes the values as they are, whatever the attributes say."""
    values = np.array(values, dtype=dtype)
    for dimension, length in zip(dimensions, values.shape, strict=True):
        if dimension not in file.dimensions:
            file.createDimension(dimension, None if dimension == "time" else length)
    variable = file.createVariable(name, dtype, dimensions, fill_value=fill)
    variable.setncatts(attributes)
    variable.set_auto_maskandscale(False)
    variable[...] = values


def one_variable(folder, dtype, values, fill=None, **attributes):
    with netCDF4.Dataset(folder / "one.nc", "w") as file:
        add(file, "v", dtype, ["n"], values, fill, **attributes)
    return (folder / "one.nc").read_bytes()


def climate(path, file_format="NETCDF4", calendar="standard"):
    packed = np.random.default_rng(1).integers(-30000, 30000, (3, 4, 5))
    packed[1, 2] = -32000
    with netCDF4.Dataset(path, "w", format=file_format) as file:
        file.title = "a small climate"
        add(file, "time", "f8", ["time"], [0, 59, 400.25], units="days since 2001-01-01", calendar=calendar)
        add(file, "lat", "f4", ["lat"], [60, 30, 0, -30], units="degrees_north")
        add(file, "t", "i2", ["time", "lat", "x"], packed, -32000, scale_factor=0.00123, add_offset=280.0, units="K")
        add(file, "q", "f4", ["time", "lat", "x"], packed / 7, actual_range=np.float32([-5000, 5000]))
    return path


@pytest.mark.parametrize(
    ("dtype", "values", "fill", "attributes", "expected"),
    [
        ("f8", [2, np.nan, 4], np.nan, {}, [2, None, 4]),
        ("f4", [2, np.nan, -9], -9, {}, [2, None, None]),
        ("i2", [1, 2, -999], -999, {"scale_factor": 0.001, "add_offset": 1e7}, [10000000.001, 10000000.002, None]),
        ("i1", [-2], None, {"_Unsigned": "false"}, [-2]),
        ("i1", [-2, -1], -1, {"_Unsigned": "true"}, [254, None]),
        ("i4", [1, 2, 3], None, {"missing_value": np.int32([1, 3])}, [None, 2, None]),
        ("i2", [-1, 5, 11], None, {"valid_range": np.int16([0, 10])}, [None, 5, None]),
        ("i2", [-1, 5], None, {"valid_range": np.float32([0.5, 1.5])}, [-1, 5]),
        ("f8", [1, netCDF4.default_fillvals["f8"]], None, {}, [1, None]),
        ("u8", [2**64 - 1], 0, {}, [2**64 - 1]),
    ],
)
def test_masks_before_it_scales(db, folder, dtype, values, fill, attributes, expected):
    file = one_variable(folder, dtype, values, fill, **attributes)
    assert [value for _, value in rows(db, "read_netcdf($1)", file)] == expected


def test_refuses_more_fill_values_than_it_would_mask(db, folder):
    file = one_variable(folder, "i4", [70], missing_value=np.arange(100, dtype="i4"))
    assert refusal(db, "read_netcdf($1)", file).sqlstate == "54000"


@pytest.mark.parametrize(
    ("calendar", "origin", "is_text"),
    [
        ("standard", "2001-01-01", False),
        ("gregorian", "1-1-1 00:00:0.0", False),
        ("proleptic_gregorian", "1500-01-01T06:00:00Z", False),
        ("noleap", "1850-01-01 00:00:00 -06:00", False),
        ("360_day", "2001-01-01", True),
        ("all_leap", "2001-01-01", True),
        ("julian", "1899-12-31", True),
        ("360_day", "0000-01-01", True),
    ],
)
def test_times_follow_their_calendar(db, folder, calendar, origin, is_text):
    days = [0, 59, 59.5, 365, 1000.125, 730000]
    units = f"days since {origin}"
    file = one_variable(folder, "f8", days, units=units, calendar=calendar)
    found = [time for _, time in rows(db, "read_netcdf($1)", file)]
    assert [str(time) for time in found] == [str(time) for time in netCDF4.num2date(days, units, calendar)]
    assert isinstance(found[0], str if is_text else datetime)
    with netCDF4.Dataset("out", memory=export(db, "read_netcdf($1)", "netcdf", file)) as out:
        assert (out["v"][:].tolist(), out["v"].units, out["v"].calendar) == (days, units, calendar)


@pytest.mark.parametrize("file_format", [*CLASSIC, "NETCDF4"])
def test_reads_labels_and_values(db, folder, file_format):
    path = climate(folder / "climate.nc", file_format)
    found = cursor(db, f"between(read_netcdf('{path}'), '2001-03-01', 0, null, '2001-03-01', 45, null)")
    assert [column.name for column in found.description] == ["time", "lat", "x", "t", "q"]
    with netCDF4.Dataset(path) as file:
        expected = [
            (datetime(2001, 3, 1), 60 - 30 * y, x, file["t"][1, y].tolist()[x]) for y in (1, 2) for x in range(5)
        ]
    assert [row[:4] for row in found] == expected


@pytest.mark.parametrize("calendar", ["standard", "360_day"])
def test_round_trip_keeps_what_netcdf4_sees(db, folder, calendar):
    path = climate(folder / "climate.nc", calendar=calendar)
    run(db, f"store(read_netcdf('{path}'), climate)")
    with netCDF4.Dataset(path) as source, netCDF4.Dataset("out", memory=export(db, "climate", "netcdf")) as out:
        assert out.title == source.title
        assert out.dimensions["time"].isunlimited()
        for name, variable in source.variables.items():
            assert out[name].dimensions == variable.dimensions
            assert out[name][:].tolist() == variable[:].tolist()
            for key in set(variable.ncattrs()) - {"scale_factor", "add_offset", "_FillValue"}:
                assert np.array_equal(out[name].getncattr(key), variable.getncattr(key))


def test_export_masks_gaps_and_nothing_else(db):
    statement = "apply(build(<b:uint8 null>[i=-1:255], iif(i < 0, null, i)), s, int16(-32767), name, 'x')"
    with netCDF4.Dataset("out", memory=export(db, statement, "netcdf")) as out:
        assert out["i"][:].tolist() == list(range(-1, 256))
        assert out["b"][:].tolist() == [None, *range(256)]
        assert out["s"][:].tolist() == [-32767] * 257
        assert out["name"][:].tolist() == ["x"] * 257
    with netCDF4.Dataset("out", memory=export(db, "between(build(<v:int32>[i=0:2], i), 1, 1)", "netcdf")) as out:
        assert out["v"][:].tolist() == [None, 1, None]


def test_groups_strings_and_scalars(db, folder):
    with netCDF4.Dataset(folder / "mixed.nc", "w") as file:
        add(file, "station", "S1", ["station", "letters"], [list("ab\0"), list("cde")])
        add(file, "height", "f8", [], 2.5)
        file.createGroup("notes").createVariable("remark", str, ["station"])[:] = np.array(["wet", "trübe"], object)
    path = folder / "mixed.nc"
    assert rows(db, f"read_netcdf('{path}', 'notes/remark')") == [("ab", "wet"), ("cde", "trübe")]
    assert rows(db, f"read_netcdf('{path}', 'height')") == [(0, 2.5)]
    assert "height()" in refusal(db, f"read_netcdf('{path}', 'heigth')").diag.message_hint
    assert "different dimensions" in str(refusal(db, f"read_netcdf('{path}', 'height', 'station')"))


def test_a_large_compressed_variable_needs_little_memory(db, folder):
    values = np.random.default_rng(2).integers(0, 100, (40, 300, 400)).astype("f8")
    with netCDF4.Dataset(folder / "large.nc", "w") as file:
        for name, length in zip("zyx", values.shape, strict=True):
            file.createDimension(name, length)
        file.createVariable("v", "f8", list("zyx"), zlib=True, complevel=1, chunksizes=(1, 300, 400))[:] = values
    db.execute("SET scidb.work_mem = '16MB'")
    statement = f"aggregate(apply(read_netcdf('{folder}/large.nc'), w, v * (z + 2 * y + 3 * x)), sum(w))"
    z, y, x = np.indices(values.shape)
    assert rows(db, statement) == [(0, (values * (z + 2 * y + 3 * x)).sum())]


@pytest.mark.parametrize("file_format", [*CLASSIC, "NETCDF4"])
def test_truncated_files_are_errors(db, folder, file_format):
    whole = climate(folder / "climate.nc", file_format).read_bytes()
    for size in [0, 3, 40, len(whole) // 2, len(whole) - 1]:
        assert "truncated" in str(refusal(db, "read_netcdf($1)", whole[:size]))


@pytest.mark.parametrize("file_format", ["NETCDF3_CLASSIC", "NETCDF4"])
def test_corrupt_files_leave_the_connection_alive(db, folder, file_format):
    whole = climate(folder / "climate.nc", file_format).read_bytes()
    chance = random.Random(3)
    db.execute("SET statement_timeout = '1s'")
    for _ in range(60):
        damaged = bytearray(whole)
        damaged[chance.randrange(min(len(whole), 6000))] ^= 1 << chance.randrange(8)
        try:
            run(db, "read_netcdf($1)", bytes(damaged))
        except psycopg.Error as error:
            assert error.sqlstate not in (None, "XX000")
    assert len(rows(db, "read_netcdf($1)", whole)) == 60


def test_a_file_passed_as_bytes_cannot_name_another(db, folder):
    """Else any role could read the server's files through HDF5's external storage."""
    (folder / "other.bin").write_bytes(bytes([7, 8]))
    with h5py.File(folder / "pointer.nc", "w") as file:
        file.create_dataset("v", (2,), "u1", external=[(str(folder / "other.bin"), 0, 2)])
    assert rows(db, f"read_netcdf('{folder}/pointer.nc')") == [(0, 7), (1, 8)]
    assert refusal(db, "read_netcdf($1)", (folder / "pointer.nc").read_bytes()).sqlstate == "22P04"


def test_letters_along_one_dimension_keep_it(db, folder):
    with netCDF4.Dataset(folder / "flags.nc", "w", format="NETCDF3_CLASSIC") as file:
        file.createDimension("n", 3)
        file.createVariable("flag", "S1", ["n"])[:] = np.array(list("abc"), "S1")
    [(exported,)] = db.execute("SELECT afl_export('read_netcdf($1)', 'netcdf', %s::text)", [f"{folder}/flags.nc"])
    with netCDF4.Dataset("exported", memory=exported) as file:
        assert (file["flag"].dimensions, list(file["flag"][:])) == (("n",), ["a", "b", "c"])


@pytest.mark.parametrize("origin", ["20010203", "20010203T123045", "2001-02-03 1230"])
def test_an_origin_may_lack_separators(db, folder, origin):
    file = one_variable(folder, "f8", [0], units=f"days since {origin}")
    assert rows(db, "read_netcdf($1)", file) == [(0, datetime.fromisoformat(origin))]
