from cube_tui.service.far_end.main import main as main  # TEMPORARY
