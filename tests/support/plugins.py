"""Sources of plugins that several tests use."""

FAULTY = """
import ctypes, os, time

def hangs(pool, k, rng, seed):
    time.sleep(1000 * (seed == 1))
    return range(k)

def hangs_in_c(pool, k, rng, seed):
    while seed == 1:
        try:
            ctypes.CDLL(None).sleep(1000)
        except BaseException:
            pass
    return range(k)

def raises(pool, k, rng, seed):
    if seed == 1 and not os.path.exists(__file__ + ".mended"):
        raise KeyError("boom")
    return range(k)

def exits(pool, k, rng, seed):
    if seed == 17:
        os._exit(3)
    return range(k)

def exiting_adjustment(proba, context):
    os._exit(0)

def stuck_adjustment(proba, context):
    hangs_in_c(None, 1, None, 1)

def bad_adjustment(proba, context):
    return proba[1:]
"""
