"""The console's macros for showing text, apart from any page."""

from mcpfw.admin.console.pages import _environment

macros = _environment().get_template("reading.html").module

PLANTED = '    shutil.rmtree("/srv/data")'


def long_edit():
    old = [f"    total_{number} = add(total, {number})" for number in range(300)]
    new = [*old[:150], PLANTED, *old[150:]]
    return {"old_string": "\n".join(old), "new_string": "\n".join(new), "path": "/srv/app/jobs.py"}
