"""What any part may use: errors, storage, devices, memory and wording."""
