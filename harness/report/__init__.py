"""Shows stored runs: in the terminal, as a page, and in the forms that CI systems read."""

from harness.records.run import RunRecord


def documents(run: RunRecord) -> dict[str, str]:
    from harness.report.ci import junit, markdown
    from harness.report.page import run_page

    return {"report.html": run_page(run), "summary.md": markdown(run), "junit.xml": junit(run)}
