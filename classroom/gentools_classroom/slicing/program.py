"""A notebook as one list of statements, from which the slice for an answer can be cut.

Two words are used throughout this module:

- The *position* of a statement is its index in that list, from the top of the notebook.
- The *time* of a statement is its index in an order in which the statements may have been run.
  That is either the order on the page, or the order of the cells' execution counts.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from gentools_classroom.slicing.statements import ANY_NAME, Kind, Statement, statements_in

TRAINING_NAMES = {"Training", "progress_bar", "loss_bar"}  # Marking runs nothing that reads these.
LARGEST_SLICE = 400  # The search for dependencies stops after visiting this many statements.

Slice = tuple[int, ...]  # The positions of statements, in an order in which they can be run.


class Program:
    """The code cells of a notebook, or a script."""

    def __init__(self, cells: Iterable[str], execution_counts: Sequence[int] = ()) -> None:
        """`execution_counts` has Jupyter's count for each cell, or 0 if the cell was never run."""
        self.statements: list[Statement] = []
        self.cell_of: list[int] = []  # For each statement, the index of its cell among `cells`.
        self._counts: list[int] = []  # For each statement, the execution count of its cell.
        for index, cell in enumerate(cells):
            for statement in statements_in(cell):
                self.statements.append(statement)
                self.cell_of.append(index)
                self._counts.append(execution_counts[index] if execution_counts else 0)

        self.changes = _objects_changed(self.statements)
        self._bindings: dict[str, list[int]] = {}
        for position, statement in enumerate(self.statements):
            for name in statement.binds:
                self._bindings.setdefault(name, []).append(position)

    def __contains__(self, name: str) -> bool:
        """Return whether `name` looks like an exercise here, even if it is blank or broken.

        An ordinary variable with that name does not count, unless it is passed to `check`.
        """
        bindings = self.bindings(name)
        if any(name in each.defines or each.kind is Kind.BROKEN for each in bindings):
            return True
        return bool(bindings) and bool(self._checks_of(name))

    def bindings(self, name: str) -> list[Statement]:
        """Return every statement that binds `name`, including blank and broken ones."""
        return [self.statements[position] for position in self._bindings.get(name, [])]

    def versions(self, name: str) -> list[int]:
        """Return the positions at which `name` gets a value. Blank and broken copies do not."""
        return [
            position
            for position in self._bindings.get(name, [])
            if self.statements[position].kind not in (Kind.BLANK, Kind.BROKEN)
        ]

    def possible_sources(self, name: str) -> list[int]:
        """Return the positions from which `name` may get its value, including star imports.

        A blank or broken copy is included only if there is no other.
        """
        positions = self.versions(name) or self._bindings.get(name, [])
        return [*positions, *self._bindings.get(ANY_NAME, [])]

    def slices(self, name: str) -> list[Slice]:
        """Return a slice for each way in which the student may have meant the answer `name`.

        The answer is taken as it was when it was checked, both in the order on the page and in
        the order in which the cells were run. The most likely slice comes first.
        """
        slices = [*self._slices_in_page_order(name), *self._slices_in_run_order(name)]
        by_code = {}
        for positions in slices:
            code = tuple(self.statements[position].code for position in positions)
            by_code[code] = positions
        return list(by_code.values())

    def _slices_in_page_order(self, name: str) -> list[Slice]:
        page = range(len(self.statements))
        versions = self.versions(name)
        last = versions[-1]
        checks = [position for position in self._checks_of(name) if position >= last]

        # Each pair is the position of a version, and the position at which it is called.
        if checks:
            pairs = [(last, checks[0]), (last, checks[-1])]
        else:
            pairs = [(last, self._end_of_cell(last))]
            definitions = [each for each in versions if name in self.statements[each].defines]
            if definitions:  # The name may later have been used again for something else.
                pairs.insert(0, (definitions[-1], self._end_of_cell(definitions[-1])))

        was_checked = any(self._counts[position] for position in checks)
        if not was_checked:  # The answer may depend on anything that is further down.
            most_likely_version = pairs[0][0]
            pairs.append((most_likely_version, page[-1]))
        return [_Slicer(self, page, name).cut(version, call) for version, call in pairs]

    def _slices_in_run_order(self, name: str) -> list[Slice]:
        checks = self._checks_of(name)
        if not checks:
            return []
        order = sorted(range(len(self.statements)), key=lambda position: self._counts[position])
        latest_check = max(checks, key=order.index)
        versions = self.versions(name)
        run_before = order[: order.index(latest_check) + 1]
        earlier_versions = [position for position in run_before if position in versions]
        if not earlier_versions:
            return []
        return [_Slicer(self, order, name).cut(earlier_versions[-1], latest_check)]

    def _checks_of(self, name: str) -> list[int]:
        return [position for position, each in enumerate(self.statements) if name in each.checks]

    def _end_of_cell(self, position: int) -> int:
        """Return the position of the last statement in the same cell."""
        cell = self.cell_of[position]
        return max(other for other, other_cell in enumerate(self.cell_of) if other_cell == cell)


class _Slicer:
    """Collects what the answer `name` depends on, if the statements ran in the given `order`."""

    def __init__(self, program: Program, order: Sequence[int], name: str) -> None:
        self._program = program
        self._order = order
        self._name = name
        self._time = {position: time for time, position in enumerate(order)}
        self._visited: set[tuple[int, int]] = set()
        # For each statement in the slice, the time by which it must have run. Among statements
        # with one deadline, those that were entered first must run first.
        self._deadlines: dict[int, int] = {}

    def cut(self, version: int, call: int) -> Slice:
        """Return the slice for the answer at position `version`, called at position `call`."""
        version_time = self._time[version]
        call_time = self._time[call] + 1

        needed = [
            position
            for position in self._order[:version_time]
            if self._program.statements[position].code.startswith("from __future__")
        ]
        needed += self._sources(self._name, version_time + 1)
        needed += self._changes_between(self._name, version_time, call_time)
        for position in needed:
            self._include(position, deadline=call_time, call_time=call_time)
        return tuple(sorted(self._deadlines, key=lambda position: self._deadlines[position]))

    def _include(self, position: int, deadline: int, call_time: int) -> None:
        """Add a statement and its dependencies. Its functions are called at `call_time`."""
        if (position, call_time) in self._visited or len(self._visited) > LARGEST_SLICE:
            return
        self._visited.add((position, call_time))
        statement = self._program.statements[position]
        time = self._time[position]
        deadline = min(deadline, time)

        for name in sorted(statement.reads):
            for source in self._sources(name, time):
                # This statement may call a function that it reads, or keep it to be called later.
                self._include(source, deadline, call_time=time)
                self._include(source, deadline, call_time=call_time)
        for name in sorted(statement.reads_when_called - {self._name}):
            for source in self._sources(name, call_time):
                self._include(source, deadline=call_time, call_time=call_time)

        # It is removed and entered again, so that it comes after its dependencies.
        earlier_deadline = self._deadlines.pop(position, deadline)
        self._deadlines[position] = min(deadline, earlier_deadline)

    def _sources(self, name: str, time: int) -> list[int]:
        """Return the statements that give `name` the value that it has just before `time`."""
        statements = self._program.statements
        candidates = sorted(self._program.possible_sources(name), key=lambda each: self._time[each])
        earlier = [position for position in candidates if self._time[position] < time]
        later = [position for position in candidates if self._time[position] >= time]

        sources = []
        for position in reversed(earlier):
            sources.append(position)
            if statements[position].always_binds:
                break

        changes_until = time
        if not any(name in statements[position].binds for position in sources):
            # Cells may have been moved after they were run, so look further down.
            binding_later = [position for position in later if name in statements[position].binds]
            sources += binding_later[:1] if binding_later else later
            changes_until = len(self._order)

        if not sources:  # A function may have set it, with `global`.
            return self._changes_between(name, -1, time)
        if statements[sources[-1]].kind is Kind.IMPORT:  # Changes to a library are not followed.
            return sources
        return sources + self._changes_between(name, self._time[sources[-1]], changes_until)

    def _changes_between(self, name: str, start: int, end: int) -> list[int]:
        """Return the statements that may change the object `name` strictly between two times."""
        between = self._order[start + 1 : end]
        return [position for position in between if name in self._program.changes[position]]


def _objects_changed(statements: Sequence[Statement]) -> list[set[str]]:
    """For each statement, return the objects that it may change, directly or through a call."""
    definitions: dict[str, list[Statement]] = defaultdict(list)
    aliases: dict[str, set[str]] = defaultdict(set)
    for statement in statements:
        for name in statement.defines:
            definitions[name].append(statement)
        for name in statement.effects.aliases:
            aliases[name].update(statement.effects.aliases)

    result = []
    for statement in statements:
        changed = set(statement.effects.changes)
        for function in _functions_called(statement, definitions):
            changed.update(function.effects.changes_when_called)
            if function.effects.changes_arguments:
                changed.update(statement.effects.arguments)
        for name in list(changed):
            changed.update(aliases.get(name, ()))
        result.append(changed)
    return result


def _functions_called(
    statement: Statement, definitions: dict[str, list[Statement]]
) -> list[Statement]:
    """Return the notebook's functions that a statement may call, directly or through others.

    The call that `check` makes to an answer is not counted.
    """
    functions = []
    visited = set(statement.checks)
    waiting = list(statement.reads)
    while waiting:
        name = waiting.pop()
        if name in visited:
            continue
        visited.add(name)
        for function in definitions.get(name, []):
            functions.append(function)
            waiting.extend(function.reads_when_called)
    return functions
