"""Run the named topics, or all, and write their figures into docs/benchmarks.md.

A topic is a module with a `main` that prints Markdown tables. Its docstring is a title, and then its method.
"""

import ast
import re
import subprocess
import sys
from datetime import date, datetime
from pathlib import Path

from benchmarks.timing import machine

FOLDER = Path(__file__).parent
PAGE = FOLDER.parent / "docs" / "benchmarks.md"
_SECTION = re.compile(r"(?<=<!-- topic: )(?P<topic>\w+) -->\n.*?(?=<!-- end -->)", re.DOTALL)


def measure(topic):
    """A topic's section of the page. It runs in a process of its own, so that no other's threads or memory linger."""
    docstring = ast.get_docstring(ast.parse((FOLDER / f"{topic}.py").read_text(encoding="utf-8")))
    title, _, method = docstring.partition("\n")
    command = [sys.executable, "-c", f"from benchmarks.{topic} import main; main()"]
    lines = []
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=FOLDER.parent) as process:
        for line in process.stdout:
            print(line, end="", flush=True)
            if not line.startswith("WARNING: "):  # SuperKMeans prints its own among the tables
                lines.append(line)
    if process.returncode:
        return None
    source = f"From `make bench TOPICS={topic}`, on {machine()}, {date.today()}."
    return "\n\n".join([f"## {title.rstrip('.')}", method.strip(), "".join(lines).strip(), source]) + "\n"


def write(topic, section):
    def replace(match):
        return f"{topic} -->\n{section}" if match["topic"] == topic else match[0]

    PAGE.write_text(_SECTION.sub(replace, PAGE.read_text(encoding="utf-8")), encoding="utf-8")


def main(wanted):
    topics = [match["topic"] for match in _SECTION.finditer(PAGE.read_text(encoding="utf-8"))]
    if not set(wanted) <= set(topics):
        sys.exit(f"Topics: {', '.join(topics)}")
    failed = []
    for topic in wanted or topics:
        print(f"\n== {topic}, {datetime.now():%H:%M:%S}", flush=True)
        if section := measure(topic):
            write(topic, section)
        else:
            failed.append(topic)
    if failed:
        sys.exit(f"Failed, and left as they were: {', '.join(failed)}")


main(sys.argv[1:])
