import restride as rs
from race.cases import Array, Case
from race.contenders import Ways

VERSION = f"{rs.__version__} ({rs.get_instruction_set()}, {rs.get_num_threads()} threads)"


def to_numpy(result: Array) -> Array:
    return result


def reverse_sequence(case: Case, x: Array, lengths: Array) -> Ways:
    seq, batch = case.attributes["seq_axis"], case.attributes["batch_axis"]
    yield "default", lambda: rs.reverse_sequence(x, lengths, seq, batch)


def reverse(case: Case, x: Array) -> Ways:
    axis = case.attributes["axis"]
    yield "default", lambda: rs.reverse(x, axis)


def gather(case: Case, x: Array, indices: Array) -> Ways:
    axis, batch_dims = case.axes[0], case.attributes.get("batch_dims", 0)
    yield "default", lambda: rs.gather(x, indices, axis, batch_dims=batch_dims)


def unpack(case: Case, x: Array) -> Ways:
    axis = case.axes[0]
    yield "default", lambda: rs.unpack(x, axis)
