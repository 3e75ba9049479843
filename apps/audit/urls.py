from django.urls import path

from apps.audit import views

urlpatterns = [path("people/audit/", views.site_trail, name="site_trail")]
