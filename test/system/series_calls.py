"""Loads series into tables and calls series functions on them, for tests that compare with NumPy and its kin."""

import itertools

import numpy as np
from psycopg import sql

AXIS_TYPES = {"i": "bigint", "f": "float8", "M": "timestamp"}


class Result(dict):
    """Columns by name. Numbers are arrays of doubles, in which a null is NaN."""

    def __init__(self, cursor):
        self.rows = cursor.fetchall()
        self.raw = {column.name: [row[place] for row in self.rows] for place, column in enumerate(cursor.description)}
        for name, values in self.raw.items():
            is_numeric = all(value is None or isinstance(value, int | float) for value in values)
            self[name] = np.array(values, float) if is_numeric else values

    def expect(self, tolerance=1e-9, **columns):
        """Compares columns with a relative tolerance, and a thousandth of it as an absolute one."""
        for name, expected in columns.items():
            if isinstance(self[name], list):
                assert self[name] == (expected if isinstance(expected, list) else [expected]), name
            else:
                expected = np.atleast_1d(np.array(expected, float))
                assert self[name].shape == expected.shape, name
                np.testing.assert_allclose(self[name], expected, rtol=tolerance, atol=tolerance / 1000, err_msg=name)


class Calls:
    def __init__(self, connection):
        self.connection = connection
        self.warnings = []
        self.names = (f"t{number}" for number in itertools.count())
        connection.add_notice_handler(
            lambda notice: self.warnings.append(f"{notice.message_primary} {notice.message_detail}")
        )

    def table(self, types, columns):
        """Rows are stored in reverse, so that they need sorting. The identifier `id` is 1 unless it is given."""
        name = next(self.names)
        columns = {"id": [1] * len(next(iter(columns.values()))), **columns}
        declared = ", ".join(f"{column} {({'id': 'int'} | types).get(column, 'float8')}" for column in columns)
        self.connection.execute(f"CREATE TEMP TABLE {name} ({declared})")
        rows = list(zip(*(v.tolist() if isinstance(v, np.ndarray) else v for v in columns.values()), strict=True))
        with self.connection.cursor().copy(f"COPY {name} FROM STDIN") as copy:
            for row in reversed(rows):
                copy.write_row(row)
        return name

    def series(self, axis=None, axis_type=None, content=None, more="", **columns):
        """The SERIES_SPEC of a new table that has these fields."""
        fields = [name for name in columns if name != "id"]
        axis = np.arange(len(columns[fields[0]])) if axis is None else axis
        axis_type = axis_type or AXIS_TYPES[np.asarray(axis).dtype.kind]
        kind = "SEQUENCE" if axis_type in ("bigint", "float8") else "TIMECODE"
        table = self.table({"n": axis_type}, {"n": axis, **columns})
        return f"SERIES_SPEC(TABLE_NAME({table}), SERIES_ID(id), ROW_AXIS({kind}(n)), {payload(fields, content)}{more})"

    def cells(self, y, x, content=None, **fields):
        table = self.table({"y": "int", "x": "int"}, {"y": y, "x": x, **fields})
        axes = "ROW_AXIS(SEQUENCE(y)), COLUMN_AXIS(SEQUENCE(x))"
        return f"MATRIX_SPEC(TABLE_NAME({table}), MATRIX_ID(id), {axes}, {payload(fields, content)})"

    def matrix(self, content=None, **fields):
        y, x = np.indices(next(iter(fields.values())).shape)
        return self.cells(y.ravel(), x.ravel(), content, **{name: values.ravel() for name, values in fields.items()})

    def __call__(self, function, inputs, parameters="", flow=False):
        self.warnings.clear()
        statement = f"EXECUTE FUNCTION {call_text(function, inputs, parameters, flow)}"
        return Result(self.connection.execute(sql.SQL("SELECT * FROM uaf({})").format(statement)))

    def store(self, function, inputs, parameters="", flow=False):
        """The name of a new ART that holds the result."""
        name = next(self.names)
        statement = f"EXECUTE FUNCTION INTO VOLATILE ART({name}) {call_text(function, inputs, parameters, flow)}"
        self.connection.execute("SELECT uaf_exec(%s)", [statement])
        return name

    def layer(self, name, layer):
        return self("TD_EXTRACT_RESULTS", art(name, layer))

    def expect_failure(self, reason, *call):
        result = self(*call)
        assert [row[1:] for row in result.rows] == [(None,) * (len(result) - 1)]
        assert len(self.warnings) == 1
        assert reason in self.warnings[0]


def payload(fields, content=None):
    return (
        f"PAYLOAD(FIELDS({', '.join(fields)}), CONTENT({content or ('REAL' if len(fields) == 1 else 'MULTIVAR_REAL')}))"
    )


def art(name, layer=None):
    return f"ART_SPEC(TABLE_NAME({name}){f', LAYER({layer})' if layer else ''})"


def call_text(function, inputs, parameters, flow):
    parts = [inputs] if isinstance(inputs, str) else list(inputs)
    is_paired = len(parts) > 1
    parts += [f"FUNC_PARAMS({parameters})"] if parameters else []
    parts += ["INPUT_FMT(INPUT_MODE(MATCH))"] if is_paired else []
    parts += ["OUTPUT_FMT(INDEX_STYLE(FLOW_THROUGH))"] if flow else []
    return f"{function}({', '.join(parts)})"


def noise(size, seed=0):
    return np.random.default_rng(seed).normal(size=size)


def autoregressive(size, seed=0, memory=0.6):
    values = noise(size, seed)
    for point in range(1, size):
        values[point] += memory * values[point - 1]
    return values
