"""Access to a table's diagnostics by code, so that tests do not depend on message text."""


def get_diagnostic_fields(table, code):
    """Return the `fields` of each diagnostic of `table` that has this `code`, in order."""
    return [diagnostic.fields for diagnostic in table.diagnostics if diagnostic.code is code]
