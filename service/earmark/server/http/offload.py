"""Where a route's own work runs: on a thread while it is small, and else in a child.

A thread would hold Python's lock against all other requests for as long as Pydantic reads or writes
one document. A child may have to wait for its turn, which small work should not.
"""

import inspect
from collections.abc import Awaitable, Callable, Mapping
from contextlib import ExitStack, nullcontext
from functools import partial, wraps
from typing import TYPE_CHECKING, Any, TypeVar

import anyio.to_thread
from fastapi import Request

from earmark.server.http.limits.bodies import LargeBody
from earmark.server.http.runtime import Runtime, in_own_thread
from earmark.settings import Settings

if TYPE_CHECKING:
    from earmark.server.stored_sizes import StoredSizes

Result = TypeVar("Result")
# Takes a function that gives the owner's `StoredSizes`, and the work's arguments by name.
IsLarge = Callable[..., bool]

# The arguments that hold a connection, so that a child needs its own.
_ARCHIVE, _REPOSITORY = "archive", "repository"


def offloaded(
    is_large: IsLarge | None = None, *, saves: bool = False
) -> Callable[[Callable[..., Result]], Callable[..., Awaitable[Result]]]:
    """For a route that is not async. Every route with a JSON body needs this, or `offload`."""

    def decorate(route: Callable[..., Result]) -> Callable[..., Awaitable[Result]]:
        @wraps(route)
        async def placed(request: Request, **arguments: Any) -> Any:
            # Pickle knows the route only by this wrapper, which has taken its name.
            return await offload(request, partial(placed, **arguments), is_large, saves=saves)

        own = inspect.signature(route)
        first = inspect.Parameter("request", inspect.Parameter.POSITIONAL_ONLY, annotation=Request)
        placed.__signature__ = own.replace(parameters=[first, *own.parameters.values()])  # type: ignore[attr-defined]
        return placed

    return decorate


async def offload(
    request: Request, work: partial[Result], is_large: IsLarge | None, *, saves: bool = False
) -> Result:
    """`work` is a module's function, with its arguments by name. A large body always counts."""
    runtime: Runtime = request.state.runtime
    has_slot = hasattr(request.state, "slot")

    def if_small() -> list[Result]:
        if is_large and is_large(partial(stored_sizes, request), **work.keywords):
            return []
        return [inspect.unwrap(work.func)(**work.keywords)]

    if not hasattr(request.state, "large_body"):
        for result in await (in_own_thread if has_slot else anyio.to_thread.run_sync)(if_small):
            return result
    with nullcontext() if has_slot else runtime.admit(request):
        return await in_child(request, work, saves=saves)


async def in_child(request: Request, work: partial[Result], *, saves: bool = False) -> Result:
    runtime: Runtime = request.state.runtime
    body: LargeBody | None = getattr(request.state, "large_body", None)
    arguments = {
        name: body if body and value is body.stand_in else value
        for name, value in work.keywords.items()
    }
    arguments |= dict.fromkeys(arguments.keys() & {_ARCHIVE, _REPOSITORY})
    call = partial(_as_child, work.func, arguments, runtime.settings, request.state.owner)
    return await runtime.call(request, call, saves=saves)


def stored_sizes(request: Request) -> "StoredSizes":
    # Imported here, since the database's libraries load after the server has started.
    from earmark.server.stored_sizes import StoredSizes

    return StoredSizes(request.state.runtime.store.node().store.engine, request.state.owner)


def _as_child(
    function: Callable[..., Result], given: Mapping[str, object], settings: Settings, owner: str
) -> Result:
    arguments = {k: v.parsed() if isinstance(v, LargeBody) else v for k, v in given.items()}
    with ExitStack() as opened:
        for name in arguments.keys() & {_ARCHIVE, _REPOSITORY}:
            from earmark.server.database_access import archive_of, repository_of

            opening = archive_of if name == _ARCHIVE else repository_of
            arguments[name] = opened.enter_context(opening(settings, owner))
        result: Result = inspect.unwrap(function)(**arguments)
    return result
