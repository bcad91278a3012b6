"""A test rule that needs nothing downloaded."""

def _script_test(ctx):
    ctx.actions.write(ctx.outputs.executable, "#!/bin/sh\n" + ctx.attr.script, is_executable = True)

script_test = rule(_script_test, test = True, attrs = {"script": attr.string()})
