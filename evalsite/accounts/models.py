from __future__ import annotations

from functools import cached_property
from typing import ClassVar

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.core.validators import RegexValidator
from django.db import models
from django.db.models.functions import Lower
from django.utils import timezone
from django.utils.translation import gettext, pgettext_lazy
from django.utils.translation import gettext_lazy as _


class Role(models.TextChoices):
    REVIEWER = "reviewer", _("Reviewer")
    VIEWER = "viewer", _("Viewer")
    EDITOR = "editor", _("Editor")
    ADMIN = "admin", _("Admin")


class UserManager(BaseUserManager["User"]):
    def named(self, name: str) -> models.QuerySet[User]:
        return self.filter(username__iexact=User.normalize_username(name.strip()))

    def get_by_natural_key(self, username: str | None) -> User:
        return self.named(username or "").get()


class User(AbstractBaseUser):
    """A person. `str(user)` is the name to show."""

    username = models.CharField(
        pgettext_lazy("person", "name"),
        max_length=150,
        unique=True,
        validators=[
            RegexValidator(
                r"\A[\w.@+'’· -]+\Z",
                _("A name holds letters, digits, spaces and . @ + ' - _ only."),
            )
        ],
    )
    simulated = models.BooleanField(
        default=False
    )  # A script's labels must not pass for a person's.
    # Only for a forgotten password. Its owner confirmed it, or the command line gave it.
    email = models.EmailField(_("e-mail address"), blank=True)
    is_active = models.BooleanField(default=True)  # A removed person's work keeps their name.

    # Set while a request is authenticated by a token, which confines it to the token's project.
    token: Token | None = None

    objects: ClassVar[UserManager] = UserManager()
    USERNAME_FIELD = "username"

    class Meta:
        constraints = [models.UniqueConstraint(Lower("username"), name="one_user_per_name")]

    def __str__(self) -> str:
        if self.simulated:
            return gettext("%(name)s (simulated)") % {"name": self.username}
        return self.username

    @cached_property
    def memberships_by_project(self) -> dict[int, Membership]:
        """Read once per instance, and each request loads its own instance."""
        if self.token:
            return {self.token.membership.project_id: self.token.membership}
        found = self.memberships.select_related("project").order_by("project_id")
        return {membership.project_id: membership for membership in found}

    def forget_memberships(self) -> None:
        self.__dict__.pop("memberships_by_project", None)


class Identity(models.Model):
    """Who a person is to a single sign-on provider. Names and addresses there can change hands."""

    user = models.ForeignKey(User, models.CASCADE, related_name="identities")
    issuer = models.CharField(max_length=500)
    subject = models.CharField(max_length=255)

    class Meta:
        constraints = [models.UniqueConstraint("issuer", "subject", name="one_user_per_identity")]


class Project(models.Model):
    slug = models.SlugField(max_length=100, unique=True, allow_unicode=True)
    name = models.CharField(_("name"), max_length=100)

    def __str__(self) -> str:
        return self.name


class Membership(models.Model):
    user = models.ForeignKey(User, models.CASCADE, related_name="memberships")
    project = models.ForeignKey(Project, models.CASCADE, related_name="memberships")
    role = models.CharField(_("role"), max_length=10, choices=Role)

    class Meta:
        constraints = [models.UniqueConstraint("user", "project", name="one_role_per_project")]


class CredentialQuerySet(models.QuerySet):
    def live(self) -> CredentialQuerySet:
        return self.exclude(expires_at__lte=timezone.now())


class Credential(models.Model):
    """A random secret that is shown once. Only its hash is kept."""

    digest = models.CharField(max_length=64, unique=True)
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField(null=True, blank=True)

    objects = CredentialQuerySet.as_manager()

    class Meta:
        abstract = True

    @property
    def expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= timezone.now()


class SignInLink(Credential):
    user = models.ForeignKey(User, models.CASCADE, related_name="+")


class Invitation(Credential):
    # It ends with its sender's membership, or a removed admin could invite themselves back.
    sender = models.ForeignKey(Membership, models.CASCADE, related_name="invitations")
    role = models.CharField(_("role"), max_length=10, choices=Role)
    note = models.CharField(_("who it is for"), max_length=100, blank=True)


class Token(Credential):
    """Acts as its owner in one project, with the role that the owner has there now."""

    membership = models.ForeignKey(Membership, models.CASCADE, related_name="tokens")
    name = models.CharField(_("name"), max_length=100)
    last_used_at = models.DateTimeField(null=True, blank=True)


class SignInAttempt(models.Model):
    """Kept in the database so that the throttle holds across processes."""

    name_digest = models.CharField(max_length=64, db_index=True)
    made_at = models.DateTimeField(default=timezone.now, db_index=True)


class Connection(models.Model):
    """A model that configs from the browser and the API may name."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="connections")
    name = models.CharField(_("name"), max_length=100)
    provider = models.CharField(_("provider"), max_length=200)
    base_url = models.CharField(_("base URL"), max_length=500, blank=True)
    sealed_key = models.TextField(blank=True)
    default_judge = models.BooleanField(_("default judge"), default=False)

    class Meta:
        constraints = [
            models.UniqueConstraint("project", "name", name="one_connection_per_name"),
            models.UniqueConstraint(
                "project", condition=models.Q(default_judge=True), name="one_default_judge"
            ),
        ]
