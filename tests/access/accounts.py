import atexit
from functools import cache

from evalsite.accounts.connections import save_connection
from evalsite.accounts.invitations import invite
from evalsite.accounts.links import sign_in_link
from evalsite.accounts.roles import Ability
from evalsite.accounts.tokens import create_token
from evalsite.accounts.users import add_user
from tests.access import ANYONE, MEMBER, PRIVATE, SIGNED_IN, Row
from tests.model_server import ModelServer

MANAGE = Ability.MANAGE


@cache
def model_server():
    server = ModelServer({}).__enter__()
    atexit.register(server.__exit__, None, None, None)
    return server


def rows(project, admin):
    by_admin = {"actor": admin, "project_id": project.pk}
    member = add_user(PRIVATE, "viewer", project).memberships.get()
    invitation, secret = invite(**by_admin, role="viewer", note=PRIVATE)
    token, _ = create_token(**by_admin, name=PRIVATE)
    model = {"name": "New", "provider": "openai:chat:m", "base_url": model_server().url}
    connection = save_connection(**by_admin, **model | {"name": PRIVATE})
    here, role = f"/projects/{project.slug}", {"role": "editor"}
    return [
        Row("/healthz", get=ANYONE),
        Row("/sign-in/", get=ANYONE, post=ANYONE, put=ANYONE),
        Row(sign_in_link(member.user, ""), get=ANYONE),
        Row("/sign-out/", post=ANYONE),
        Row("/language/", post=ANYONE),
        Row(f"/join/{secret}/", get=ANYONE, post=ANYONE),
        Row("/account/", get=SIGNED_IN, post=SIGNED_IN),
        Row("/new-project/", get=MANAGE, post=MANAGE, data={"name": "New"}, own_project=True),
        Row(f"{here}/", get=MEMBER),
        Row(f"{here}/people/", get=MANAGE, post=MANAGE, data=role),
        Row(f"{here}/people/{member.pk}/", post=MANAGE, data=role),
        Row(f"{here}/invitations/{invitation.pk}/withdraw/", post=MANAGE),
        Row(f"{here}/tokens/", get=MEMBER, post=MEMBER, data={"name": "CI"}),
        Row(f"{here}/tokens/{token.pk}/revoke/", post=MANAGE),
        Row(f"{here}/connections/", get=MANAGE),
        Row(f"{here}/connections/new/", get=MANAGE, post=MANAGE, data=model),
        Row(f"{here}/connections/{connection.pk}/", get=MANAGE, post=MANAGE, data=model),
        Row(f"{here}/connections/{connection.pk}/test/", post=MANAGE),
        Row(f"{here}/connections/{connection.pk}/delete/", post=MANAGE),
        Row("/api/v1/people/", get=MANAGE, own_project=True),
        Row(f"/api/v1/people/{member.pk}/", put=MANAGE, patch=MANAGE, delete=MANAGE, data=role),
        Row("/api/v1/invitations/", get=MANAGE, post=MANAGE, data=role, own_project=True),
        Row(f"/api/v1/invitations/{invitation.pk}/", delete=MANAGE),
        Row("/api/v1/tokens/", get=MEMBER, post=MEMBER, data={"name": "CI"}, own_project=True),
        Row(f"/api/v1/tokens/{token.pk}/", delete=MANAGE),
        Row("/api/v1/connections/", get=MANAGE, post=MANAGE, data=model, own_project=True),
        Row(
            f"/api/v1/connections/{connection.pk}/",
            put=MANAGE,
            patch=MANAGE,
            delete=MANAGE,
            data=model,
        ),
        Row(f"/api/v1/connections/{connection.pk}/test/", post=MANAGE),
        Row("/api/v1/docs/", get=SIGNED_IN),
        Row("/api/v1/schema/", get=SIGNED_IN),
    ]
