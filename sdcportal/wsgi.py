import os

from django.core.wsgi import get_wsgi_application

from sdcportal.logs import route_everything_to_the_log

route_everything_to_the_log()
os.environ.setdefault("DJANGO_SETTINGS_MODULE", "sdcportal.settings")
application = get_wsgi_application()
