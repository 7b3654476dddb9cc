replicas: 1
image: registry.example.com/web:1.0
port: 8080
