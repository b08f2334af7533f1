"""Alembic's entry point. `store.versioning` passes in a connection whose transaction holds the migration lock."""

from alembic import context

from antiphon.store.schema import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
