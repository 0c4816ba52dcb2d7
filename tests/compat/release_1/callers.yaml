version: 1
callers:
  agent:
    sha256: 35add6a7c0003afbf598b182c80d502ae506bd5e78ef4f93e97c329364ff22bf
    groups:
    - staff
  guest:
    sha256: d8b0f7db5bb1024ae7ed4b4c7f90b71819624cf5ecc53665d61339225484222a
    groups: []
