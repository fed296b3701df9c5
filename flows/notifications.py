"""Announcing a failure or a warning by a Prefect block, which gets no more than Prefect does."""

import html
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from prefect import get_client
from prefect.blocks.core import Block

from gapwright.config.notify import Notify
from gapwright.errors import ConfigError, GapwrightError, as_gapwright_error
from gapwright.io.environment import resolve
from gapwright.runs import Run
from gapwright.tasks import RunFailed

from .connection import connected


@contextmanager
def notifying(run: Run) -> Iterator[None]:
    """Send the config's notification, if it wants one of how the block ends."""
    try:
        yield
    except BaseException as error:
        notify_of_run(run, error)
        raise
    notify_of_run(run, None)


def notify_of_run(run: Run, error: BaseException | None) -> str | None:
    """Announce a run's failure, or else its warnings. Returns any trouble, which is noted too."""
    record, notify = run.record, run.config.notify
    if error:
        occasion, state = "failure", "Failed" if isinstance(error, Exception) else "Crashed"
        cause = error.original if isinstance(error, RunFailed) else error
        message = as_gapwright_error(cause).message
    else:
        occasion, state = "warning", "Warned"
        message = "\n".join(map(run.public, record.warnings))
    if not (notify and message and occasion in notify.when) or record.dry_run:
        return None
    if problem := send_notice(notify, record.name, state, message, record.flow_run_url):
        record.notes.append(problem)
    return problem


def send_notice(
    notify: Notify, dataset: str, state: str, message: str, url: str | None
) -> str | None:
    """Send a notification. A failure is returned as text, lest it hide the run's own error."""
    subject = f"Gapwright: {dataset} {state.lower()}"
    # Chat services read <...> as a mention or a link, and mail services as HTML.
    body = html.escape(f"{subject}. {message}", quote=False) + (f"\n{url}" if url else "")
    try:
        if notify.webhook:
            fields = {"text": body, "dataset": dataset, "state": state, "message": message}
            _webhook(resolve(notify.webhook, True), fields | {"url": url or ""}).notify(body)
        else:
            with connected():
                _saved_block(str(notify.block)).notify(body, subject)
    except Exception as error:
        # Another library's words may hold the webhook's URL, which is often a secret.
        why = error.message if isinstance(error, GapwrightError) else f"{type(error).__name__}."
        return f"The {'warning' if state == 'Warned' else 'failure'} could not be announced: {why}"
    return None


def _webhook(url: str, fields: dict[str, str]) -> Any:
    """Return an unsaved webhook block. Values go in by placeholder, so none is a template."""
    from prefect.blocks.notifications import CustomWebhookNotificationBlock  # Few runs need it.

    return CustomWebhookNotificationBlock(
        name="gapwright",
        url="{{address}}",
        json_data={key: "{{" + key + "}}" for key in fields},
        secrets={"address": url, **fields},
    )


def _saved_block(name: str) -> Any:
    """Load a notification block by `type/name`, or by its name alone."""
    if "/" not in name:
        wanted = {
            "block_documents": {"name": {"any_": [name]}},
            "block_schemas": {"block_capabilities": {"all_": ["notify"]}},
        }
        with get_client(sync_client=True) as client:
            found = client.request("POST", "/block_documents/filter", json=wanted).json()
        if len(found) != 1:
            raise ConfigError(
                f"Prefect has {len(found)} notification blocks named '{name}'. Save one under "
                "that name, or write it as type/name."
            )
        name = f"{found[0]['block_type']['slug']}/{name}"
    return Block.load(name)
