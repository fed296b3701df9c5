import pytest
from support.services import PASSWORD


@pytest.fixture
def guest(postgres):
    """The URL of a user who has no rights but to use the schema."""
    if not postgres.sql("SELECT 1 FROM pg_roles WHERE rolname = 'guest'"):
        postgres.sql(f"CREATE ROLE guest LOGIN PASSWORD '{PASSWORD}'")
    postgres.sql("GRANT USAGE ON SCHEMA public TO guest")
    return postgres.url.replace("cleaner", "guest")
