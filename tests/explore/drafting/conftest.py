import pytest
import yaml

from gapwright.explore.drafting.saving import write_draft


@pytest.fixture(scope="session")
def init():
    def init(project, data, **options):
        """Draft a config for the data, and return it as an editor would read it."""
        project.write(data)
        project.config.unlink()
        project.output = (
            project.folder / write_draft(str(project.source), options, project.config).output
        )
        return yaml.safe_load(project.config.read_text("utf-8"))

    return init
