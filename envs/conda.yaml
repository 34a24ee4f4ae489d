# What the jobs run in under `--sdm conda`. Snakemake copies this file, so it cannot refer to
# requirements.txt; a test keeps the pins equal. pip's builds give the same numbers as a venv's.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - pip:
      - chardet==7.8.0
      - h5netcdf==1.9.0
      - h5py==3.16.0
      - harmonypy==2.1.0
      - Jinja2==3.1.6
      - matplotlib==3.11.2
      - meshio==5.3.5
      - mlxtend==0.25.0
      - neuraloperator==2.0.0
      - numba==0.68.1
      - numpy==2.4.6
      - pandas==2.3.3
      - pillow==13.0.0
      - pooch==1.9.0
      - POT==0.9.7.post1
      - pyamg==5.4.1
      - pyarrow==27.0.0
      - pydantic==2.14.4
      - PyDMD==2025.8.1
      - PyYAML==6.0.5
      - ruamel.yaml==0.19.1
      - safetensors==0.8.0
      - scikit-fem==12.0.2
      - scikit-learn==1.9.1
      - scipy==1.17.1
      - tensorboard==2.22.0
      - torch==2.13.0
      - tqdm==4.70.2
      - trimesh==5.2.5
      - xarray==2026.9.0
      - zarr==3.1.6
