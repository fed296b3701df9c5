"""The transactions in which a thread is writing.

A write to the same database, made before one of them commits, joins it. On a connection of its
own it would wait for ever: for SQLite's lock, or for a pooler's last connection.
"""

import threading
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import Generic, TypeVar

ConnectionT = TypeVar("ConnectionT")


class OpenTransactions(threading.local, Generic[ConnectionT]):
    """This thread's writing connections, by what tells one database from another."""

    def __init__(self) -> None:
        self._connections: dict[Hashable, ConnectionT] = {}

    def get(self, database: Hashable) -> ConnectionT | None:
        return self._connections.get(database)

    @contextmanager
    def holding(self, database: Hashable, connection: ConnectionT) -> Iterator[None]:
        """Offer the connection to the writes that start inside the block."""
        self._connections[database] = connection
        try:
            yield
        finally:
            del self._connections[database]
