pytest_plugins = ["blackwell_cts.plugin"]
