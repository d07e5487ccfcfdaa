from auditor.evidence.setup.loop import Loop
from auditor.results import Finding, Outcome, Status


def check(loop: Loop) -> Outcome:
    """Is a random seed set, so that the run is reproducible?

    Why it matters: without a seed, you cannot tell a change that helped from a lucky run.

    How it is measured: by whether torch's random number generator still has the arbitrary seed that
    it started with. The result is at most a note.

    When it is wrong: other generators and some GPU kernels can still make a seeded run vary.

    How to fix it: seed torch, NumPy and Python at the top of the script.
    """
    loop.need_own_loop()
    if loop.seeded:
        return Outcome("Torch's random seed is set.")
    message = "No random seed is set, so two runs will give different results."
    code = "import random\n\nimport numpy\n\n"
    code += "random.seed(0)\nnumpy.random.seed(0)\ntorch.manual_seed(0)"
    fix = "Set the seeds at the top of the script."
    return Outcome(message, findings=[Finding(Status.NOTED, "unseeded", message, fix, code)])
