"""Presses Tab in real shells."""

import os
import pty
import select
import shlex
import shutil
import subprocess


def shell_program(name):
    """Bash is the system's, and the others are those of tests/shells.yml."""
    found = shutil.which(name, path=os.environ.get("SLIPWAY_SHELLS")) or shutil.which(name)
    assert found, f"{name} is missing; ./dev test installs it"
    return found


def _at_a_terminal(command, keys, folder, env):
    ours, theirs = pty.openpty()
    with subprocess.Popen(
        ["setsid", "--ctty", *command], stdin=theirs, stdout=theirs, stderr=theirs, cwd=folder, env=env
    ) as shell:
        os.close(theirs)
        try:
            os.write(ours, keys.encode())
            while select.select([ours], [], [], 300)[0] and os.read(ours, 4096):
                pass
        except OSError:  # The shell has closed the terminal.
            pass
        finally:
            shell.kill()
            os.close(ours)


def completed(name, set_up, lines, folder, env):
    """The words of each line after Tab at its end, where one word fits at most. `set_up` runs first."""
    env = {"HOME": str(folder), "TERM": "vt100", "PATH": os.defpath} | env
    if name == "fish":
        # Its terminal has to answer queries, but it gives what Tab would insert.
        script = "".join(f"; complete --do-complete {shlex.quote(line)}; echo @" for line in lines)
        answers = subprocess.check_output([shell_program(name), "-c", set_up + script], cwd=folder, env=env, text=True)
        offers = [[offer.split("\t")[0] for offer in answer.splitlines()] for answer in answers.split("@\n")[:-1]]
        return [
            shlex.split(line[: line.rindex(" ")]) + words if words else shlex.split(line)
            for line, words in zip(lines, offers, strict=True)
        ]
    # Ctrl-A goes to the start of the line, which then prints its words instead of running.
    keys = "".join(f"{line}\t\x01show \n" for line in lines)
    show = """show() { printf '%s|' "$@" >>shown; echo >>shown; }"""
    flags = ["--norc"] if name == "bash" else ["--no-rcs"]
    _at_a_terminal([shell_program(name), *flags], f"{show}\n{set_up}\n{keys}exit\n", folder, env)
    return [line.split("|")[:-1] for line in (folder / "shown").read_text().splitlines()]
