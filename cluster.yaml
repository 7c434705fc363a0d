# A Ray cluster on AWS: a CPU head, and GPU workers that come and go with the backlog.
# From a checkout, with a token in ~/.ray/auth_token: ray up cluster.yaml (see docs/cluster.md).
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
      BlockDeviceMappings: &disk
        - {DeviceName: /dev/sda1, Ebs: {VolumeSize: 200}}
  gpu_spot:
    min_workers: 0
    max_workers: 8
    resources: {CPU: 4, GPU: 1}
    node_config:
      InstanceType: g5.xlarge
      InstanceMarketOptions: {MarketType: spot}
      BlockDeviceMappings: *disk
  gpu_on_demand:
    min_workers: 0
    max_workers: 2
    resources: {CPU: 4, GPU: 1}
    node_config:
      InstanceType: g4dn.xlarge
      BlockDeviceMappings: *disk

file_mounts:
  ~/tabsweep-source: .
  ~/.ray/auth_token: ~/.ray/auth_token
rsync_exclude: ["**/.git", "**/.venv"]
rsync_filter: [.gitignore]

# Every node gets the same versions, since the driver refuses a node that differs from it.
setup_commands:
  - test -d ~/env || (pip install uv && uv venv --seed --python 3.11 ~/env)
  - grep -q env/bin ~/.bashrc || echo 'export PATH="$HOME/env/bin:$PATH"' >> ~/.bashrc
  - ~/env/bin/pip install -c ~/tabsweep-source/constraints.txt ~/tabsweep-source boto3

head_start_ray_commands:
  - ray stop
  - >-
    ulimit -n 65536; RAY_AUTH_MODE=token ray start --head --port=6379 --disable-usage-stats
    --dashboard-host=127.0.0.1 --autoscaling-config=~/ray_bootstrap_config.yaml

worker_start_ray_commands:
  - ray stop
  - ulimit -n 65536; RAY_AUTH_MODE=token ray start --address=$RAY_HEAD_IP:6379
