from fewbeat.datasets import holdout, vfdb


def test_no_test_record_may_be_trained_on():
    assert len(holdout.trainable("vfdb")) == 14
    assert not set(holdout.trainable("vfdb")) & set(holdout.VFDB_TEST)


def test_a_mark_that_runs_on_into_noise_is_cut_short(real_data):
    record = vfdb.load("602")
    assert max(end_s for _, end_s in record.stretches(*vfdb.VENTRICULAR)) == 1420
    assert len(record.stretches("PM")) == 5
