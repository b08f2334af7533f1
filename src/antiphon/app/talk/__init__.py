"""`antiphon talk`: a conversation with a recording, and the daemon of a hands-free device."""

# Whoever runs the command is the one user of this machine, so memory and context follow them from call to call.
OWNER = "device"
