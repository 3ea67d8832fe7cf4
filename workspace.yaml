load_from:
  - python_module:
      module_name: kblink.pipelines.definitions
      location_name: kblink
      working_directory: .
