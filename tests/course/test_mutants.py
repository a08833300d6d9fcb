"""Every warm-up's check against the mutants of its solution."""

import runpy
from pathlib import Path

import pytest

from gentools.course.catalogue import WARM_UPS

pytestmark = [pytest.mark.extended, pytest.mark.filterwarnings("ignore")]
mutants = runpy.run_path(str(Path(__file__).with_name("mutants.py")))["mutants"]


@pytest.mark.parametrize("name", WARM_UPS)
def test_each_mutant_that_changes_the_behaviour_is_caught(name, answers_to):
    """A harmless mutant computes the same as the solution, except perhaps at an exact tie."""
    exercise = WARM_UPS[name]
    harmless = answers_to(WARM_UPS.index()[name]).get("HARMLESS_MUTANTS", {}).get(name, [])
    tried = dict(mutants(exercise.solution))
    passing = [source for source, mutant in tried.items() if exercise.judge(mutant).right]
    assert len(tried) >= 5
    assert [source for source in passing if not any(text in source for text in harmless)] == []
    assert len(passing) <= len(harmless), passing
