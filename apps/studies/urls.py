from django.urls import path

from apps.studies import views

urlpatterns = [
    path("details/", views.details, name="study_details"),
    path("team/", views.team, name="team"),
    path("team/<int:membership_id>/", views.member, name="member"),
    path("audit/", views.audit_trail, name="audit_trail"),
]
