from tests.app.conftest import private_folders  # noqa: F401
from tests.store.conftest import postgres, url  # noqa: F401
