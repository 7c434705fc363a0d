# A Ray cluster on AWS: a CPU head, and GPU workers that come and go with the backlog.
# Set ImageId below. Then from a checkout, with boto3 installed and a token in ~/.ray/auth_token:
# ray up cluster.yaml (see docs/cluster.md).
cluster_name: tabsweep
max_workers: 10
idle_timeout_minutes: 5

provider:
  # Ray's default security group admits SSH from outside and nothing else. Keep it so:
  # Ray runs any code that it is sent. `ray dashboard cluster.yaml` tunnels through SSH.
  type: aws
  region: us-east-1
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}  # It runs the driver, and no actors.
    node_config:
      InstanceType: m6i.xlarge
      # Without one, Ray takes Ubuntu 18.04, on which our wheels do not install. Ids differ by
      # region and month. This prints that of AWS's Ubuntu 24.04 image with NVIDIA's driver:
      #   aws ssm get-parameter --region us-east-1 --query Parameter.Value --output text --name \
      #     /aws/service/deeplearning/ami/x86_64/base-oss-nvidia-driver-gpu-ubuntu-24.04/latest/ami-id
      ImageId: &image SET-THE-ImageId-IN-cluster.yaml
      BlockDeviceMappings: &disk
        - {DeviceName: /dev/sda1, Ebs: {VolumeSize: 200}}
  gpu_spot:
    min_workers: 0
    max_workers: 8
    resources: {CPU: 4, GPU: 1}
    node_config:
      InstanceType: g5.xlarge
      ImageId: *image
      InstanceMarketOptions: {MarketType: spot}
      BlockDeviceMappings: *disk
  gpu_on_demand:
    min_workers: 0
    max_workers: 2
    resources: {CPU: 4, GPU: 1}
    node_config:
      InstanceType: g4dn.xlarge
      ImageId: *image
      BlockDeviceMappings: *disk

# Not the whole checkout: Ray hashes every file of a mount, .venv and results too, even those that
# it does not copy. tabsweep/ holds links to the next four folders, and rsync keeps them as links.
file_mounts:
  ~/tabsweep-source/tabsweep: tabsweep
  ~/tabsweep-source/orchestrator: orchestrator
  ~/tabsweep-source/workers: workers
  ~/tabsweep-source/schemas: schemas
  ~/tabsweep-source/jobs: jobs
  ~/tabsweep-source/pyproject.toml: pyproject.toml
  ~/tabsweep-source/constraints.txt: constraints.txt
  ~/tabsweep-source/README.md: README.md
  ~/.ray/auth_token: ~/.ray/auth_token
rsync_exclude: ["**/__pycache__"]

# An unsuitable image stops here, before gigabytes are installed on it.
initialization_commands:
  - >-
    getconf GNU_LIBC_VERSION | awk -F'[ .]' '{ exit $3 < 28 }' ||
    { echo "The wheels need glibc 2.28 or newer. Set another ImageId in cluster.yaml."; exit 1; }

# Every node gets the same versions, since the driver refuses a node that differs from it.
setup_commands:
  # Ubuntu 24.04 lets pip install nothing into its own Python, so uv gets a folder.
  - >-
    test -d ~/env ||
    (python3 -m pip install --target ~/uv uv && ~/uv/bin/uv venv --seed --python 3.11 ~/env)
  - grep -q env/bin ~/.bashrc || echo 'export PATH="$HOME/env/bin:$PATH"' >> ~/.bashrc
  # The head's autoscaler launches workers through boto3.
  - ~/env/bin/pip install -c ~/tabsweep-source/constraints.txt ~/tabsweep-source boto3

head_setup_commands: []  # Ray's default would install boto3 again.

# Ray would count a GPU whose driver is too old for PyPI's torch, which is built for CUDA 13.
worker_setup_commands:
  - >-
    nvidia-smi --query-gpu=driver_version --format=csv,noheader |
    awk -F. '{ major = $1 + 0 } END { exit major < 580 }' ||
    { echo "torch needs NVIDIA driver 580 or newer. Set another ImageId in cluster.yaml."; exit 1; }

head_start_ray_commands:
  - ray stop
  - >-
    ulimit -n 65536; RAY_AUTH_MODE=token ray start --head --port=6379 --disable-usage-stats
    --dashboard-host=127.0.0.1 --autoscaling-config=~/ray_bootstrap_config.yaml

worker_start_ray_commands:
  - ray stop
  - ulimit -n 65536; RAY_AUTH_MODE=token ray start --address=$RAY_HEAD_IP:6379
