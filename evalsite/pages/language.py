"""Pages speak the reader's language. What programs read is always in English."""

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponseBase
from django.middleware.locale import LocaleMiddleware
from django.urls import path
from django.utils import translation
from django.views.decorators.http import require_POST
from django.views.i18n import set_language


class PagesOnly(LocaleMiddleware):
    def process_request(self, request: HttpRequest) -> None:
        if request.path_info.startswith("/api/") and request.path_info != "/api/v1/docs/":
            translation.activate(settings.LANGUAGE_CODE)
        else:
            super().process_request(request)

    def process_response(
        self, request: HttpRequest, response: HttpResponseBase
    ) -> HttpResponseBase:
        response = super().process_response(request, response)
        translation.deactivate()  # A download is written after this, as it is sent.
        return response


urlpatterns = [path("language/", login_not_required(require_POST(set_language)), name="language")]
