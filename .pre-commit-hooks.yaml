- id: pdbctl-check
  name: pdbctl check
  description: Finds PodDisruptionBudgets that would block a drain. Give it `-f DIR` or `-k DIR` as args.
  entry: pdbctl check
  # A PDB and its workload may be in different files, so a whole folder is read, not what changed.
  args: [-f, manifests]
  pass_filenames: false
  files: \.(ya?ml|json)$
  language: python
