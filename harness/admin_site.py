"""A Django admin for a small laboratory: `python admin_site.py DIRECTORY DESCRIPTOR PASSWORD`."""

import socket
import sys
from pathlib import Path

import django
from django.conf import settings

DIRECTORY = Path(sys.argv[1])
CONTRIB_APPS = ("admin", "auth", "contenttypes", "sessions", "messages", "staticfiles")
settings.configure(
    SECRET_KEY="only for this test",
    ALLOWED_HOSTS=["*"],
    ROOT_URLCONF=__name__,
    LOGGING={"version": 1, "loggers": {"django.server": {"level": "ERROR"}}},
    STATIC_URL="/static/",
    MEDIA_ROOT=DIRECTORY,
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": DIRECTORY / "db"}},
    PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"],
    INSTALLED_APPS=[*(f"django.contrib.{app_name}" for app_name in CONTRIB_APPS), __name__],
    MIDDLEWARE=[
        "django.contrib.sessions.middleware.SessionMiddleware",
        "django.middleware.csrf.CsrfViewMiddleware",
        "django.contrib.auth.middleware.AuthenticationMiddleware",
        "django.contrib.messages.middleware.MessageMiddleware",
    ],
    TEMPLATES=[
        {
            "BACKEND": "django.template.backends.django.DjangoTemplates",
            "APP_DIRS": True,
            "OPTIONS": {
                "context_processors": [
                    "django.template.context_processors.request",
                    "django.contrib.auth.context_processors.auth",
                    "django.contrib.messages.context_processors.messages",
                ]
            },
        }
    ],
)
django.setup()

# These imports require configured settings.
from django.contrib import admin  # noqa: E402
from django.contrib.auth.models import User  # noqa: E402
from django.contrib.staticfiles.handlers import StaticFilesHandler  # noqa: E402
from django.core import management, wsgi  # noqa: E402
from django.core.servers import basehttp  # noqa: E402
from django.db import connection, models  # noqa: E402
from django.urls import path  # noqa: E402


class Named(models.Model):
    name = models.CharField(max_length=50)

    class Meta:
        abstract = True
        app_label = __name__
        ordering = ["name"]

    def __str__(self):
        return self.name


class Supplier(Named):
    pass


class Shelf(Named):
    pass


class Order(Named):
    supplier = models.ForeignKey(Supplier, models.CASCADE)
    shelf = models.ForeignKey(Shelf, models.CASCADE, null=True, blank=True)
    due = models.DateField()
    urgent = models.BooleanField(default=False)
    quote = models.FileField(blank=True)


class Line(Named):
    order = models.ForeignKey(Order, models.CASCADE)
    quantity = models.IntegerField()


lines = type("Lines", (admin.TabularInline,), {"model": Line, "extra": 1})
admin.site.register([Supplier, Shelf], search_fields=["name"])
admin.site.register(
    Order,
    inlines=[lines],
    autocomplete_fields=["supplier"],
    list_filter=["urgent"],
    list_display=["name", "due"],
)
urlpatterns = [path("admin/", admin.site.urls)]

management.call_command("migrate", verbosity=0)
with connection.schema_editor() as editor:
    for model in (Supplier, Shelf, Order, Line):
        editor.create_model(model)
User.objects.create_superuser("keeper", password=sys.argv[3])
suppliers = Supplier.objects.bulk_create(Supplier(name=f"Supplier {number}") for number in range(300))
Order.objects.bulk_create(
    Order(name=f"Stock {n}", supplier=suppliers[n], due="2027-02-01", urgent=n % 10 == 0) for n in range(40)
)
server = basehttp.ThreadedWSGIServer(("", 0), basehttp.WSGIRequestHandler, bind_and_activate=False)
server.socket = socket.socket(fileno=int(sys.argv[2]))
server.server_name, server.server_port = server.socket.getsockname()
server.setup_environ()
server.set_app(StaticFilesHandler(wsgi.get_wsgi_application()))
server.serve_forever()
