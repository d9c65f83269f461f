import sys

if "blackwell_cts.gpu.child" in sys.orig_argv:
    import fake_cuda

    fake_cuda.install()
    if fake_cuda.SETTINGS["nvml"] is not None:
        import fake_nvml

        fake_nvml.install()
