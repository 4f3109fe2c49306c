"""Which storage elements have been marked as ours."""

from tsworkers.db.session import Session


def marked(db: Session) -> set[tuple[str, str]]:
    return {(name, url) for name, url in db.rows("SELECT name, url FROM storage_elements")}


def holds_replicas(db: Session, name: str) -> bool:
    return bool(db.value("SELECT true FROM replicas WHERE storage = %(name)s LIMIT 1", name=name))


def record(db: Session, name: str, url: str) -> None:
    db.execute(
        "INSERT INTO storage_elements VALUES (%(name)s, %(url)s) ON CONFLICT DO NOTHING",
        name=name,
        url=url,
    )
