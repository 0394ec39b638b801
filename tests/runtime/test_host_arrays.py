import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from oracles import check

import gpuprims as gp


def test_lists_tuples_of_numbers_and_scalars():
    for x in ([1, 2, 3], (1, 2, 3), range(4), [[1, 2], [3, 0]], 6, np.int8(6)):
        result = gp.sum(x)
        assert type(result) is np.int64
        assert result == 6


def test_big_endian_and_read_only():
    x, out = np.array([1, 2, 3], ">i4"), np.zeros(3, ">i8")
    x.flags.writeable = False
    assert gp.cumsum(x, out=out) is out
    assert out.tolist() == [1, 3, 6]


def test_dlpack_alone_is_enough():
    class Capsule:
        array = np.float32([1, 2])

        def __dlpack__(self, **keywords):
            return self.array.__dlpack__(**keywords)

        def __dlpack_device__(self):
            return self.array.__dlpack_device__()

    check(gp.cumsum(Capsule()), np.float32([1, 3]))


def test_results_follow_the_input_in_memory():
    assert gp.cumsum(np.ones((3, 4), order="F"), axis=1).flags.f_contiguous


def test_a_trimmed_result_lets_go_of_the_rest():
    for array in gp.sum_by_key(np.zeros(10_000, np.int32), np.ones(10_000, np.float32)):
        assert array.base is None
        assert array.size == 1


def test_more_items_than_32_bits_count():
    assert gp.sum(np.broadcast_to(np.uint8(1), 2**32 + 1)) == 2**32 + 1


def _total(length):
    return int(gp.sum(np.ones(length, np.int64)))


def test_from_several_threads():
    lengths = [1_000_000 + k % 3 for k in range(24)]
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(_total, lengths)) == lengths


@pytest.mark.filterwarnings("ignore:.*fork")
def test_in_a_forked_child():
    assert _total(2_000_000) == 2_000_000
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(_total, [2_000_000]).get(60) == 2_000_000


def test_torch_tensors():
    torch = pytest.importorskip("torch")
    result = gp.cumsum(torch.tensor([[200, 100], [1, 2]], dtype=torch.uint8).T, axis=1)
    assert result.dtype == torch.int64
    assert result.tolist() == [[200, 201], [100, 102]]
    assert gp.sum(torch.ones(300, dtype=torch.bfloat16), dtype=torch.float32).shape == ()
    assert gp.sum(torch.tensor([1 + 2j]).conj()).item() == 1 - 2j
    leaf = torch.ones(2, requires_grad=True)
    with pytest.raises(TypeError, match="requires grad"):
        gp.reduce(leaf, "fmax")
    with torch.no_grad():
        assert gp.sum(leaf) == 2


BIG = 2**53


def test_integers_never_pass_through_float64():
    pandas, pyarrow = pytest.importorskip("pandas"), pytest.importorskip("pyarrow")
    column = [BIG, BIG + 1, None]
    lossy = [pandas.Series(column, dtype="Int64"), pandas.array(column, "UInt64"), pyarrow.array(column)]
    lossy += [pyarrow.chunked_array([column]), pandas.Series(column, dtype="int64[pyarrow]"), [BIG + 1, np.nan]]
    lossy += [pandas.DataFrame({"id": [BIG + 1], "x": [0.5]}), [2**63 + 1, -1], pandas.Categorical(lossy[0])]
    for value in lossy:
        with pytest.raises(TypeError, match=r"holds the integer \d+, .* float64"):
            gp.unique(value)
    for exact in (pandas.Series([BIG, 3, None], dtype="Int64"), pyarrow.array([BIG, 3, None]), [BIG + 1, 3.0, np.nan]):
        check(gp.unique(exact), np.array([3, BIG, np.nan]))
