from minicrawl.settings._project import (
    ENVVAR,
    data_path,
    get_project_settings,
    inside_project,
    project_data_dir,
)

__all__ = ["ENVVAR", "data_path", "get_project_settings", "inside_project", "project_data_dir"]
