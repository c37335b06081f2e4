"""Says which mcprt to start, and with which home, config and folder."""

import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from ._errors import McpError

EXPORT_FORMAT = 1


@dataclass(frozen=True)
class Origin:
    """What a caller has given, and what an export has recorded. Each is "" or a path."""

    given_binary: str = ""
    given_home: str = ""
    given_folder: str = ""
    binary: str = ""
    home: str = ""
    config: str = ""
    project: str = ""

    def find_binary(self) -> str:
        """Return the first there is of the given binary, MCPRT_BINARY, the export's binary, and one on the PATH."""
        named = self.given_binary or os.environ.get("MCPRT_BINARY")
        if named:
            source = "the argument binary" if self.given_binary else "MCPRT_BINARY"
            if not shutil.which(os.path.abspath(named)):
                raise McpError(f"{source} is {named}, which is no program", "config", "set it to the path of mcprt")
            return os.path.abspath(named)
        name = "mcprt.exe" if sys.platform == "win32" else "mcprt"
        for path in [self.binary, *(os.path.join(folder, name) for folder in os.get_exec_path())]:
            if os.path.isabs(path) and shutil.which(path):  # the current folder may be a stranger's
                return path
        where = f"neither at {self.binary} nor on the PATH" if self.binary else "not on the PATH"
        raise McpError(f"the program mcprt is {where}", "config", "install mcprt, or set MCPRT_BINARY to its path")

    def environment(self) -> dict[str, str]:
        """Return the variables for mcprt."""
        variables = dict(os.environ)
        home = self.given_home or variables.get("MCPRT_HOME") or self.home
        if home:
            variables["MCPRT_HOME"] = os.path.abspath(os.path.expanduser(home))
        return variables

    def folder(self) -> str:
        """Return the folder to start mcprt in, which decides the project. An export keeps to its own project."""
        if self.given_folder:
            return self.given_folder
        if self.project and not Path(self.project, ".mcprt").is_dir():  # its servers and its guard would be left out
            problem = f"the export belongs to a project that is not at {self.project}, so one of the two has moved"
            hint = "put it back, or remove it and run again: mcprt skills export DIR --python"
            raise McpError(problem, "config", hint)
        here = Path.cwd().resolve()
        nearest = next((folder for folder in [here, *here.parents] if (folder / ".mcprt").is_dir()), None)
        return self.project if self.project and nearest != Path(self.project) else str(here)


def recorded(export_format: int, file: str, **paths: str) -> Origin:
    """Return the origin in an exported file. Any version of the package must take this call."""
    if export_format != EXPORT_FORMAT:
        raise ImportError(
            f"{file} is of the format {export_format}, and the package in {Path(__file__).parent} reads {EXPORT_FORMAT}"
            "\nhint: put the export's folder first on the path, and run again: mcprt skills export DIR --python"
        )
    if paths["project"]:
        paths["project"] = str((Path(file).resolve().parent / paths["project"]).resolve())
    return Origin(**paths)
