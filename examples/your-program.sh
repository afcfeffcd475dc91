#!/bin/sh
# An `exec` runs on the controller while its node is empty. Its exit code is the node's outcome.
echo "Try $NODEROLL_ATTEMPT at $KUBE_NODE_NAME ($KUBE_NODE_ADDRESS), in roll $NODEROLL_ROLL_ID."
if [ -e "not-now/$KUBE_NODE_NAME" ]; then
    exit 20  # Put it back as it is, and try it again.
fi
# Call your BMC, hypervisor or cloud here. If that reboots the machine, wait until it is back.
