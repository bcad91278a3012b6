[genrule(name = n, outs = [n + ".sh"], cmd = "touch $@", executable = True, visibility = ["//visibility:public"]) for n in ["coverage_report_generator", "lcov_merger"]]
