"""Nsight Compute's counters become a sentence. The tables are cut from one that it wrote."""

from bench_action.profiles import nsight
from bench_action.results import counters

HEADER = """\
==PROF== Connected to process 5853 (/usr/bin/python3.12)
"ID","Kernel Name","dram__bytes_read.sum","dram__bytes_write.sum","gpu__time_duration.sum",\
"sm__warps_active.avg.pct_of_peak_sustained_active","smsp__inst_executed.sum"
"","","byte","byte","ns","%","inst"
"""
PRODUCT = '"0","nvjet_sm90_tst_256x128","8,419,328","7,302,400","25,472","14.20","2,364,816"\n'
SUM = '"1","reduce","8,456,704","1,974,784","9,024","89.03","2,619,106"\n'
END = '"2","gate","0","0","1,000","n/a","9"\n'


def test_each_benchmarks_launches_are_added_up_by_kernel():
    first, second = nsight.parse(HEADER + PRODUCT + SUM + SUM + END + SUM + END + PRODUCT)
    assert (len(first), list(second)) == (2, ["reduce"])
    assert first["reduce"]["smsp__inst_executed.sum"] == 2 * 2_619_106
    assert first["reduce"]["sm__warps_active.avg.pct_of_peak_sustained_active"] == 89.03


def test_the_counters_that_moved_most_are_told_of_the_kernel_that_lost_most():
    slower = '"1","reduce","33,826,816","2,974,784","30,000","45.00","2,640,000"\n'
    (base,), (head,) = (nsight.parse(HEADER + PRODUCT + row + END) for row in (SUM, slower))
    assert list(counters.moved(base, head)) == [
        "reduce, by Nsight Compute's counters: reads from device memory 8.06 MiB → 32.3 MiB "
        "(+300%); achieved occupancy 89% → 45%."
    ]
    assert not list(counters.moved(base, base)) and not list(counters.moved({}, head))


def test_where_another_kernel_does_the_work_the_whole_runs_are_compared():
    (base,), (head,) = (nsight.parse(HEADER + row + END) for row in (SUM, PRODUCT))
    (sentence,) = counters.moved(base, head)
    assert sentence.startswith("The whole run, by Nsight Compute's counters: writes to device")
