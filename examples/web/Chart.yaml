apiVersion: v2
name: web
description: A web server behind a Service
version: 1.0.0
