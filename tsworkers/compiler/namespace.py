"""Telling our own fields from CWL's."""

from tsworkers.compiler.parsing import Map
from tsworkers.model.hints import NAMESPACE
from tsworkers.model.values import objects_in


def dirac_name(key: str, root: Map) -> str | None:
    """`Feeder` for `dirac:Feeder`, however the document spells the namespace."""
    namespaces = root.get("$namespaces")
    declared = namespaces if isinstance(namespaces, Map) else {}
    prefixes = [f"{prefix}:" for prefix, iri in declared.items() if iri == NAMESPACE]
    return next(
        (key[len(p) :] for p in (NAMESPACE, "dirac:", *prefixes) if key.startswith(p)), None
    )


def is_plain(root: object) -> bool:
    """Whether a parsed file is a CWL document without any `dirac:` field."""
    return isinstance(root, Map) and not any(
        dirac_name(str(word), root)
        for node in objects_in(root)
        for word in (*node, node.get("class"))
    )
