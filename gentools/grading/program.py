"""A notebook as a list of statements, from which one answer and its needs can be cut out."""

import builtins
from collections import defaultdict
from collections.abc import Iterable

from gentools.grading.statements import Statement, statements_in

NEVER_RUN = {"Training", "progress_bar"}  # marking never trains
MOST_NEEDED = 500  # statements


class Program:
    def __init__(self, cells: Iterable[str]) -> None:
        numbered = [(n, each) for n, cell in enumerate(cells) for each in statements_in(cell)]
        self.cell_of = [number for number, _ in numbered]
        self.statements = [statement for _, statement in numbered]
        self._binders: dict[str, list[int]] = defaultdict(list)
        for place, statement in enumerate(self.statements):
            for name in statement.binds:
                self._binders[name].append(place)

    def versions(self, name: str) -> list[int]:
        """The places where the function `name` is written, leaving out blank or broken copies."""
        places = self._binders.get(name, [])
        return [p for p in places if self._is_function(self.statements[p], name)]

    def answer(self, name: str) -> Statement | None:
        """The last written version, as after "Run all", or else a broken or a blank one."""
        if written := self.versions(name):
            return self.statements[written[-1]]
        others = [self.statements[place] for place in self._binders.get(name, [])]
        unusable = [each for kind in ("blank", "broken") for each in others if each.kind == kind]
        return unusable[-1] if unusable else None

    def needed_for(self, name: str) -> list[int]:
        """The places of the answer and of all that it depends on, in an order that can be run."""
        order: list[int] = []
        seen: set[int] = set()

        def visit(place: int) -> None:
            statement = self.statements[place]
            if place in seen or len(seen) > MOST_NEEDED:
                return
            seen.add(place)
            if statement.kind == "other" and statement.uses & NEVER_RUN:
                return
            for used in sorted(statement.uses - {name}):
                for earlier in self._providers(used, place):
                    visit(earlier)
            order.append(place)

        visit(self.versions(name)[-1])
        return order

    def _providers(self, name: str, user: int) -> list[int]:
        """What gives `name` the value that the statement at `user` expects."""
        places = [place for place in self._binders.get(name, []) if place != user]
        if not places:
            return (
                self._binders.get("*", [])
                if name in ("pow", "abs") or not hasattr(builtins, name)
                else []
            )
        functions = [place for place in self.versions(name) if place != user]
        if self.statements[user].kind == "definition":  # it looks its names up when it is called
            if functions:
                return functions[-1:]
            user = max(p for p, cell in enumerate(self.cell_of) if cell == self.cell_of[user]) + 1
        before = [place for place in places if place < user]
        source = before[-1] if before else places[0]  # cells may have been moved since they ran
        if self.statements[source].kind == "import":  # `import a.b` and `import a.c` both bind a
            return [place for place in places if self.statements[place].kind == "import"]
        changes = range(source + 1, user if before else len(self.statements))
        return [source, *(place for place in changes if name in self.statements[place].alters)]

    @staticmethod
    def _is_function(statement: Statement, name: str) -> bool:
        return statement.kind == "definition" or statement.code.startswith(f"{name} = lambda")
