# Only model_repo is required. Paths are relative to this file.
model_name: harbour
model_repo: ./run
step: latest
