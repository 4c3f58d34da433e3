import sys

from support.programs import run


def test_threads_may_be_the_first_to_ask_where_python_keeps_things():
    code = """if True:
        import sys, sysconfig
        from isaforge.base.pool import WorkerPool
        sys.setswitchinterval(1e-6)
        with WorkerPool(8) as pool:
            print(len(set(pool.map(sysconfig.get_config_var, ["userbase"] * 8))))
    """
    assert run(sys.executable, "-c", code).stdout == "1\n"
