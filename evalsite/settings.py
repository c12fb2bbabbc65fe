"""One code path for two sizes: SQLite and files by default, PostgreSQL and Redis by environment."""

import os
from pathlib import Path
from urllib.parse import urlsplit

from evalsite.home import data_folder, secret_key, shipped_folder
from evalsite.operations import options

HOME = data_folder()
SECRET_KEY = secret_key(HOME)
DEBUG = False

# The address that people open. It sets the allowed host, secure cookies and printed links.
PUBLIC_URL = options.public_url()
ALLOWED_HOSTS = ["127.0.0.1", "localhost", "[::1]"]
if PUBLIC_URL:
    ALLOWED_HOSTS.append(urlsplit(PUBLIC_URL).hostname or "")
    CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = PUBLIC_URL.startswith("https://")
if SESSION_COOKIE_SECURE:
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = True
    SECURE_REDIRECT_EXEMPT = [r"^(healthz|readyz|metrics)$"]
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
# Subdomains and browsers' preload lists are for the domain's owner to decide.
SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.humanize",
    "django.contrib.staticfiles",
    "django.forms",
    "django_htmx",
    "template_partials",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "evalsite.accounts",
    "evalsite.suites",
    "evalsite.datasets",
    "evalsite.traces",
    "evalsite.runs",
    "evalsite.review",
    "evalsite.calibration",
    "evalsite.reports",
    "evalsite.operations",
    "evalsite.pages",
]
MIDDLEWARE = [
    "evalsite.pages.traffic.record",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "csp.middleware.CSPMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "evalsite.pages.language.PagesOnly",
    "evalsite.pages.middleware.screen_input",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "evalsite.pages.middleware.SignInRequired",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "evalsite.pages.traffic.limit_rate",
]
ROOT_URLCONF = "evalsite.urls"
TEMPLATES = [
    {
        "BACKEND": "evalsite.pages.rendering.Templates",
        "NAME": "django",
        "DIRS": [shipped_folder("templates")],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "evalsite.pages.shell.context",
            ]
        },
    }
]
FORM_RENDERER = "evalsite.pages.rendering.Forms"
CSRF_FAILURE_VIEW = "evalsite.pages.errors.stale_form"
DATA_UPLOAD_MAX_MEMORY_SIZE = 50 * 1024 * 1024  # For a whole request, files included.
STATIC_URL = "/static/"
STATICFILES_DIRS: list[Path] = [shipped_folder("static")]
STORAGES = {"staticfiles": {"BACKEND": "evalsite.pages.rendering.VersionedFiles"}}
WHITENOISE_USE_FINDERS = True
WHITENOISE_MAX_AGE = 24 * 3600
CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": ["'self'"],
        "base-uri": ["'none'"],
        "form-action": ["'self'"],
        "frame-ancestors": ["'none'"],
        "object-src": ["'none'"],
    }
}

if given_database := options.database():
    DATABASES = {"default": given_database}
else:
    DATABASES = {
        "default": {
            "ENGINE": "django.db.backends.sqlite3",
            "NAME": HOME / "evalsite.sqlite3",
            "CONN_MAX_AGE": None,
            "OPTIONS": {
                "transaction_mode": "IMMEDIATE",
                "timeout": 60,
                # Pages of the usual 4 KB hold a cell or two, and are left a third empty.
                "init_command": (
                    "PRAGMA page_size=16384; PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL"
                ),
            },
        }
    }
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
BROKER_URL = os.environ.get("EVALSITE_BROKER_URL") or "filesystem://localhost"
# How long a silent worker keeps its batches before another takes them.
LEASE_SECONDS = options.positive("EVALSITE_LEASE_SECONDS", 30)
# For each person, each token, and each address that has neither.
REQUESTS_A_MINUTE = options.positive("EVALSITE_REQUESTS_A_MINUTE", 12_000)
METRICS_TOKEN = os.environ.get("EVALSITE_METRICS_TOKEN", "")

AUTH_USER_MODEL = "accounts.User"
LOGIN_URL = "sign-in"
LOGIN_REDIRECT_URL = "home"
LOGOUT_REDIRECT_URL = "sign-in"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("MinimumLength", "CommonPassword", "NumericPassword")
] + [{"NAME": "evalsite.accounts.identities.NoPasswordBesideSignOn"}]
SINGLE_SIGN_ON = options.single_sign_on()
SMTP = options.mail()
DEFAULT_FROM_EMAIL = os.environ.get("EVALSITE_MAIL_FROM", "")
PASSWORD_RESET_TIMEOUT = 3600

TIME_ZONE = "UTC"
LANGUAGE_CODE = "en"
LANGUAGES = [("en", "English"), ("zh-hans", "简体中文")]
LOCALE_PATHS = [Path(__file__).with_name("locale")]
FORMAT_MODULE_PATH = "evalsite.locale.formats"
LANGUAGE_COOKIE_AGE = 365 * 24 * 3600
LANGUAGE_COOKIE_HTTPONLY = True
LANGUAGE_COOKIE_SAMESITE = "Lax"
LANGUAGE_COOKIE_SECURE = SESSION_COOKIE_SECURE

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["evalsite.api.authentication.BearerToken"],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "DEFAULT_PARSER_CLASSES": ["evalsite.api.formats.Parser"],
    "DEFAULT_RENDERER_CLASSES": ["evalsite.api.formats.Renderer"],
    "DEFAULT_PAGINATION_CLASS": "evalsite.api.pagination.Keyset",
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "EXCEPTION_HANDLER": "evalsite.api.errors.explain",
    "URL_FORMAT_OVERRIDE": None,
}
SPECTACULAR_SETTINGS = {
    "TITLE": "evalsite",
    "DESCRIPTION": "Send `Authorization: Bearer TOKEN`. A token acts as its owner in one project.",
    "VERSION": "1",
    "SCHEMA_PATH_PREFIX": "/api/v1/",
    "SERVE_INCLUDE_SCHEMA": False,
    "COMPONENT_SPLIT_REQUEST": True,
}

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"safe": {"()": "evalsite.operations.logs.Formatter"}},
    "handlers": {
        "stderr": {"class": "logging.StreamHandler", "formatter": "safe"},
        "errors": {"class": "logging.StreamHandler", "formatter": "safe", "level": "ERROR"},
    },
    "root": {"handlers": ["stderr"]},
    "loggers": {
        "django": {"handlers": ["errors"], "propagate": False},
        "evalsite.requests": {"level": "INFO"},
    },
}
