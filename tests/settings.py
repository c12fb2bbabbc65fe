"""The real settings, in a temporary home and an environment that reaches no model.

TEST_SIZE=team runs the tests that touch the database on PostgreSQL and Redis.
"""

import os
import re
import tempfile

from tests.programs import TEAM, free_port

OUTSIDE = re.compile(
    r"^(EVALSITE|PROMPTFOO|OPENAI|ANTHROPIC|AZURE|GOOGLE|GEMINI|OLLAMA|AWS|OTEL|CELERY|GITHUB)_"
    r"|_(API_KEY|BASE_URL|TOKEN|PROXY)$",
    re.IGNORECASE,
)
for name in [name for name in os.environ if OUTSIDE.search(name)]:
    del os.environ[name]

temporary_home = tempfile.TemporaryDirectory(prefix="evalsite-tests-")
os.environ["EVALSITE_HOME"] = temporary_home.name
os.environ["WEB_CONCURRENCY"] = "2"
if TEAM:
    os.environ["EVALSITE_DATABASE_URL"] = f"postgres://postgres@127.0.0.1:{free_port()}/evalsite"
    os.environ["EVALSITE_BROKER_URL"] = f"redis://127.0.0.1:{free_port()}/0"

from evalsite.settings import *  # noqa: E402, F403
from evalsite.settings import DATABASES  # noqa: E402

# Under its usual name, so that a subprocess with this environment opens the same database.
DATABASES["default"]["TEST"] = {"NAME": str(DATABASES["default"]["NAME"])}
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
