from django.urls import path

from apps.datasets import views

urlpatterns = [
    path("data/", views.data, name="data"),
    path("data/column/", views.column_reading, name="column_reading"),
]
