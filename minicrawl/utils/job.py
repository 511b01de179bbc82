from minicrawl.settings._project import job_dir

__all__ = ["job_dir"]
